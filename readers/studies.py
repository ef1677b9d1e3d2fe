"""The file that describes a robustness study."""

import os

from highbeam.readers.configuration import read_mapping
from highbeam.schemas.study import StudyFile
from highbeam.storage import files


def read_study(path: str) -> StudyFile:
    """The study, with its relative paths taken from the file's own folder."""
    study = StudyFile.parse(read_mapping(path), path)

    def beside(name: str | None) -> str | None:
        if name is None:
            return None
        rooted = files.is_remote(name) or os.path.isabs(os.path.expanduser(name))
        return files.absolute(name if rooted else files.join(path.rpartition("/")[0], name))

    settings = study.settings
    return study.model_copy(
        update={
            "models": {
                model: {condition: beside(name) for condition, name in runs.items()}
                for model, runs in study.models.items()
            },
            "truth": beside(study.truth),
            "settings": settings.model_copy(
                update={"traces": beside(settings.traces), "junctions": beside(settings.junctions)}
            ),
        }
    )
