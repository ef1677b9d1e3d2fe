"""The file that describes a robustness study."""

from highbeam.formats.configuration import beside, folder_of, locate_paths, read_mapping
from highbeam.protocols.bench2drive.study.documents import StudyFile


def read_study(path: str) -> StudyFile:
    """The study, with its relative paths taken from the file's own folder."""
    study, folder = StudyFile.parse(read_mapping(path), path), folder_of(path)
    settings = locate_paths(type(study.settings), dict(study.settings), path)
    return study.model_copy(
        update={
            "models": {
                model: {condition: beside(folder, name) for condition, name in runs.items()}
                for model, runs in study.models.items()
            },
            "truth": study.truth and beside(folder, study.truth),
            "settings": study.settings.model_copy(update=settings),
        }
    )
