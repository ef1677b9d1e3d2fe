import pytest
import typer

from highbeam import cli
from highbeam.protocols.bench2drive.study.documents import StudyFile
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.schemas.errors import InputError
from highbeam.schemas.gates import Gate, GateFile
from highbeam.schemas.nightly import Nightly
from highbeam.schemas.settings import Configuration

GATE = {"metric": "mAP", "min": 0}
STUDY = {"models": {"m": {"clean": "run"}}}


def nightly(model=(), **top):
    own = {"name": "m", "benchmark": "boxes", "predictions": "{date}", **dict(model)}
    return {"output": "o", "models": [own], **top}


def advice(model, values):
    with pytest.raises(InputError, match="unknown key") as refusal:
        model.parse(values, "Source")
    return str(refusal.value).partition("'. ")[2]


def test_a_nested_key_given_with_set_is_shown_in_its_place(command):
    ended = command("check", "boxes", "--predictions", "p.csv", "--set", "by=x")
    assert ended.status == 2
    assert ended.stderr == (
        "highbeam: Settings: unknown key 'by'. It belongs in an entry of 'slices', "
        "as in `slices: [{by: ...}]` or --set 'slices=[{by: ...}]'.\n"
    )


@pytest.mark.parametrize(
    ("model", "values", "expected"),
    [
        (BoxSettings, {"up_m": [0, 1]}, "under 'region', as in `region: {up_m: ...}`"),
        (BoxSettings, {"where": "x"}, "in an entry of 'slices' or in an entry of 'metrics',"),
        (BoxSettings, {"slices": [{"by": "x", "errors": True}]}, "at the top level."),
        (BoxSettings, {"slices": {"by": "x", "take": "sum"}}, "in an entry of 'metrics',"),
        (GateFile, {"gates": [GATE], "max": 1}, "in an entry of 'gates', as in `gates: [{max:"),
        (Nightly, nightly({"timezone": "UTC"}), "at the top level."),
        (Nightly, nightly(min=0), "in an entry of 'gates', as in `gates: [{min: ...}]`."),
        (Nightly, nightly({"min": 0}), "in an entry of 'gates' under 'models',"),
        (Nightly, nightly({"gates": [GATE | {"drift": "warn"}]}), "in an entry of 'models',"),
        (Nightly, nightly({"baseline": {"model": "m", "output": "o"}}), "at the top level."),
        (StudyFile, STUDY | {"routes": 5}, "under 'settings', as in `settings: {routes: ...}`."),
        (StudyFile, STUDY | {"settings": {"truth": "routes.xml"}}, "at the top level."),
    ],
)
def test_a_key_of_another_place_is_sent_to_the_nearest_such_place(model, values, expected):
    assert advice(model, values).startswith(f"It belongs {expected}")


@pytest.mark.parametrize(
    ("model", "values", "expected"),
    [
        (BoxSettings, {"slices": [{"by": "x", "bns": [1]}]}, "Did you mean 'bins'?"),
        (BoxSettings, {"region": {"criterio": 1}}, "Choose from: forward_m, left_m, up_m."),
        (GateFile, {"gates": [GATE], "signifcant": True}, "Choose from: gates."),
        (Nightly, nightly({"baseline": {"model": "m", "gate": 1}}), "Choose from: model."),
    ],
)
def test_only_the_keys_of_that_place_are_offered(model, values, expected):
    assert advice(model, values) == expected


def test_a_key_that_may_be_misplaced_or_misspelt_gets_both_answers():
    assert advice(Nightly, nightly() | {"model": "m"}) == (
        "It belongs under 'baseline', as in `baseline: {model: ...}`. Or did you mean 'models'?"
    )


def test_a_nightly_file_says_where_a_benchmarks_settings_go():
    assert advice(Nightly, nightly(interpolation="r40")).endswith("belong under 'settings'.")
    assert advice(Nightly, nightly(gate=[])) == "Did you mean 'gates'?"


def test_each_option_of_evaluate_is_told_from_a_setting():
    options = typer.main.get_command(cli.app).commands["evaluate"].params
    flags = {flag for each in options for flag in each.opts if flag.startswith("--")} - {"--set"}
    assert "--split" in flags
    for flag in flags:
        found = advice(BoxSettings, {flag[2:].replace("-", "_"): "x"})
        assert found.startswith(f"{flag} is an option of highbeam evaluate, not a setting.")


def test_models_within_mappings_unions_and_themselves_have_places_too():
    class Tree(Configuration):
        limits: dict[str, int | Gate] | None = None
        children: "list[Tree] | None" = None

    assert advice(Tree, {"max": 1}).endswith("as in `limits: {NAME: {max: ...}}`.")
    assert advice(Tree, {"limits": {"children": GATE | {"mx": 1}}}) == "Did you mean 'max'?"
    assert advice(Tree, {"children": [{"limit": {}}]}) == "Did you mean 'limits'?"
