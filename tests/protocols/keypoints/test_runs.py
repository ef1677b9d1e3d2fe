import shutil
from functools import partial

import numpy as np
import polars as pl
import pytest
from plyfile import PlyData

import highbeam
from highbeam.protocols.keypoints import Keypoints
from highbeam.schemas.errors import InputError
from tests.keypoint_scenes import (
    brute_force,
    grid,
    moved,
    random_pose,
    write_data_set,
    write_feat,
    write_ini,
    write_ply,
)
from tests.plain_runs import run_plainly

TRIANGLES = {"face": {"vertex_indices": 3}}

score = partial(run_plainly, Keypoints)


def one_pair(folder, model, scene, *, scales=(1, 1), detector="D", pose=None, unit=1, **settings):
    """A 10 x 10 grid of resolution `unit`, seen whole. All keypoints are in the grid's frame."""
    vertices, faces = grid(10)
    pose = np.eye(4) if pose is None else pose
    write_ply(folder / "m_0.ply", vertices * unit, faces)
    write_ply(folder / "s_0.ply", moved(vertices * unit, pose))
    np.savetxt(folder / "pose.xf", pose)
    write_ini(folder / "s.ini", "s.ply", ("m.ply", "pose.xf"))
    write_feat(folder / f"{detector}_m_0.feat", np.array(model) * unit, scales[0])
    scene = moved(np.reshape(scene, (-1, 3)) * unit, pose)
    write_feat(folder / f"{detector}_s_0.feat", scene, scales[1])
    return score(folder, folder, **settings)


def measures(run):
    return tuple(run.metrics.values())


def test_visibility_includes_its_radius_and_epsilon_does_not(tmp_path):
    model = [(0, 0, 2), (9, 9, 2.001), (0, 9, 0)]
    run = one_pair(tmp_path, model, [(0, 0, 2), (9, 9, 2.001), (0, 7, 0)])
    assert measures(run) == (1, 0.5, 1)


def test_the_radii_are_settings(tmp_path):
    run = one_pair(tmp_path, [(0, 0, 2), (0, 9, 0)], [(0, 7, 0)], epsilon=3, occlusion_radius=1)
    assert measures(run) == (1, 1, 1)


def test_scale_is_the_overlap_with_the_first_of_the_nearest(tmp_path):
    scene = [(6, 5, 0), (4, 5, 0), (1, 1, 0), (1, 1, 0)]
    run = one_pair(tmp_path, [(5, 5, 0), (1, 1, 0)], scene, scales=(2, [1, 2, 8, 2]))
    assert measures(run) == (2, 1, (1 / 8 + 1 / 64) / 2)


def test_a_fixed_radius_has_no_scale_repeatability(tmp_path):
    run = one_pair(tmp_path, [(1, 1, 0)], [(1, 1, 0)], scales=(0, 0), detector="My_v1.2_R-6")
    assert (measures(run), run.failed) == ((1, 1, None), {})


def test_scales_that_are_not_positive_warn(tmp_path):
    run = one_pair(tmp_path, [(1, 1, 0)], [(1, 1, 0)], scales=(0, 0))
    assert (measures(run), list(run.failed)) == ((1, 1, None), ["scale_not_positive"])


@pytest.mark.parametrize(
    ("model", "scene", "expected", "warnings"),
    [
        ([], [], (0, None, None), ["pairs_left_out"]),
        ([], [(1, 1, 0)], (0, None, None), ["pairs_left_out"]),
        ([(1, 1, 0)], [], (0, 0, None), ["nothing_repeated"]),
        ([(1, 1, 5)], [(1, 1, 5)], (0, None, None), ["nothing_visible", "pairs_left_out"]),
    ],
)
def test_empty_cases(tmp_path, model, scene, expected, warnings):
    run = one_pair(tmp_path, model, scene)
    assert (measures(run), list(run.failed)) == (expected, warnings)


def test_moved_model_keypoints_repeat_fully(tmp_path):
    points = grid(10)[0][::7]
    run = one_pair(tmp_path, points, points, pose=random_pose(np.random.default_rng(1)))
    assert measures(run) == (len(points), 1, 1)


def test_rigid_motion_and_scaling_change_nothing(tmp_path):
    random = np.random.default_rng(2)
    model, scene = random.uniform([0, 0, -3], [9, 9, 3], (2, 30, 3))
    run = partial(one_pair, tmp_path, model, scene, scales=random.uniform(1, 2, (2, 30)))
    still = run().metrics
    assert 0 < still["relative_repeatability"] < 1
    assert run(pose=random_pose(random), unit=0.003).metrics == still


@pytest.mark.parametrize(
    ("folder", "model", "scene", "pose", "noise", "settings"),
    [
        ("retrieval", "bun_zipper", "Scene6", "bun_zipper-Scene6.derived.xf", "0.1", {}),
        ("retrieval", "bun_zipper", "Scene6", "bun_zipper-Scene6.derived.xf", "0.5", {}),
        ("uwa", "T-rex_high_res_low", "rs1", "T-rex-rs1.xf", "0", {"mesh_resolution": 1.3}),
    ],
)
def test_real_meshes_equal_brute_force(data, tmp_path, folder, model, scene, pose, noise, settings):
    root = tmp_path / "truth"
    shutil.copytree(data / "keypoints" / folder, root / "clouds", copy_function=shutil.copyfile)
    write_ini(root / "s.ini", f"clouds/{scene}.ply", (f"clouds/{model}.ply", f"clouds/{pose}"))
    random, clouds = np.random.default_rng(3), []
    for stem, count in (f"{model}_0", 200), (f"{scene}_{noise}", 6000):
        vertex = PlyData.read(root / "clouds" / f"{stem}.ply", known_list_len=TRIANGLES)["vertex"]
        vertices = np.column_stack([vertex[axis] for axis in "xyz"]).astype(float)
        points, scales = random.choice(vertices, count), random.uniform(1, 3, count)
        write_feat(tmp_path / "feats" / f"Random_{stem}.feat", points, scales)
        clouds.append((vertices, points, scales))
    run = score(root, tmp_path / "feats", noise_levels=[float(noise)], **settings)
    resolution = settings.get("mesh_resolution", 0.001470623570278675)
    expected = brute_force(
        *clouds[0][1:], np.loadtxt(root / "clouds" / pose), *clouds[1], resolution
    )
    assert 0 < expected["relative_repeatability"] < 1
    assert run.metrics == pytest.approx(expected, abs=1e-12)


def test_the_real_kinect_layout_is_scored_once_it_has_a_scene(data, tmp_path):
    root = tmp_path / "kinect"
    shutil.copytree(data / "keypoints" / "kinect", root, copy_function=shutil.copyfile)
    (split := tmp_path / "split.txt").write_text("scene005\n")
    assert "scene005.ply has no file" in score(root, tmp_path, split).failed["missing_files"]
    (poses,) = root.rglob("configwithbestview")
    scene = []
    for index, model in enumerate(["Doll018", "mario000", "PeterRabbit001"]):
        vertex = PlyData.read(next(root.rglob(f"{model}_0.ply")), known_list_len=TRIANGLES)[
            "vertex"
        ]
        points = np.column_stack([vertex[axis] for axis in "xyz"])[:10000:100]
        write_feat(tmp_path / f"D_{model}_0.feat", points)
        scene.extend(moved(points, np.loadtxt(poses / f"scene005-rs{index}.xf")))
    poses.parent.chmod(0o755)
    write_ply(poses.parent / "scene005_0.ply", scene)
    write_feat(tmp_path / "D_scene005_0.feat", scene)
    run = score(root, tmp_path, split)
    assert (measures(run), run.failed) == ((100, 1, 1), {})


def test_a_sweep_has_metrics_charts_and_pairs_for_any_shard_count(tmp_path):
    inputs = write_data_set(tmp_path, 4, ["0", "0.1"], ["=A_b", "ISS_R-6", "ISS_R-10"])
    run = highbeam.evaluate("keypoints", **inputs, output=tmp_path / "run", shards=2)
    written = (tmp_path / "run" / "pairs.csv").read_bytes()
    for shards in 1, 7:
        plain = score(**inputs, shards=shards)
        assert (plain.metrics, plain.scores.files["pairs.csv"]) == (run.metrics, written)
    pairs = pl.read_csv(written)
    assert pairs["detector"].unique(maintain_order=True).to_list() == ["'=A_b", "ISS"]
    assert (pairs.height, len(run.metrics)) == (24, 3 * 7)
    assert run.metrics["relative_repeatability/ISS/R-6/noise-0.1"] == pytest.approx(
        pairs.filter(radius=6, noise=0.1)["relative_repeatability"].mean()
    )
    assert run.matches()["repeatable"].sum() == pairs["absolute_repeatability"].sum()
    by_radius, by_noise, _ = plain.scores.sections
    assert [each.x for each in by_radius.items[0].series] == [[6, 10]] * 2
    assert [each.x for each in by_noise.items[0].series] == [[0, 0.1]] * 3
    assert "Repeatability against noise" in (tmp_path / "run" / "report.html").read_text()


def test_resampling_each_scene_once_gives_the_metrics(tmp_path):
    run = score(**write_data_set(tmp_path, 3, ["0", "0.1"]))
    statistic = run.benchmark.statistics(run.records.lazy(), run.totals)[None]
    replicates = statistic.under(np.ones((1, 3)))
    assert {name: value[0] for name, value in replicates.items()} == pytest.approx(run.metrics)


def test_missing_keypoints_block_or_follow_the_policy(tmp_path):
    inputs = write_data_set(tmp_path, 2)
    (inputs["predictions"] / "ISS_scene1_0.feat").unlink()
    blocked = score(**inputs)
    assert blocked.metrics is None
    assert "ISS_scene1_0.feat" in blocked.failed["missing_samples"]
    skipped, empty = (score(**inputs, missing_samples=each) for each in ("skip", "empty"))
    assert (skipped.partial, empty.partial) == (True, False)
    assert measures(skipped)[0] == 2 * measures(empty)[0] > 0
    (inputs["predictions"] / "ISS_flat_plate_0.feat").unlink()
    assert score(**inputs, missing_samples="skip").metrics is None


@pytest.mark.parametrize(
    ("name", "content", "check"),
    [
        ("feats/ISS_scene0_0.feat", "2\n1 2 3 1 0 0\n", "broken_feat"),
        ("feats/copy/ISS_scene0_0.feat", "", "repeated_name"),
        ("{truth}/scene0.xf", None, "missing_files"),
        ("{truth}/scene0.xf", "1 0 0\n", "broken_pose"),
        ("{truth}/scene0.ini", "[MODELS]\n", "broken_ini"),
        ("{truth}/scene0_0.ply", "ply\n", "broken_ply"),
        ("{truth}/models/flat_plate_0.ply", "", "broken_ply"),
    ],
)
def test_a_bad_file_blocks_by_name(tmp_path, name, content, check):
    inputs = write_data_set(tmp_path)
    path = tmp_path / name.format(truth=inputs["truth"].name)
    path.parent.mkdir(exist_ok=True)
    path.unlink() if content is None else path.write_text(content)
    run = score(**inputs)
    assert run.metrics is None
    assert path.name in run.failed[check]


def test_the_command_blocks_with_status_3(tmp_path, command):
    truth, feats = write_data_set(tmp_path).values()
    (feats / "ISS_scene0_0.feat").write_text("3\n")
    ended = command("check", "keypoints", "--truth", truth, "--predictions", feats)
    assert ended.status == 3
    assert "ISS_scene0_0.feat: the count is 3, and 0 rows follow" in ended.stderr


def test_a_model_without_faces_needs_its_resolution(tmp_path):
    inputs = write_data_set(tmp_path)
    expected = score(**inputs).metrics
    write_ply(inputs["truth"] / "models" / "flat_plate_0.ply", grid(12)[0])
    assert "flat_plate" in score(**inputs).failed["no_resolution"]
    assert score(**inputs, mesh_resolution={"flat_plate": 1}).metrics == expected
    with pytest.raises(InputError, match="Did you mean 'flat_plate'"):
        score(**inputs, mesh_resolution={"flatplate": 1})


def test_misnamed_keypoints_are_told_the_expected_name(tmp_path):
    truth, feats = write_data_set(tmp_path).values()
    for path in list(feats.iterdir()):
        path.rename(feats / path.name.replace("_0.feat", ".feat"))
    assert "expected <Detector>_scene0_0.feat" in score(truth, feats).failed["no_detector"]


def test_paths_ignore_case_and_slashes_but_stay_in_the_root(tmp_path):
    truth, feats = write_data_set(tmp_path).values()
    expected = score(truth, feats).metrics
    write_ini(truth / "scene0.ini", "Scene0.PLY", ("Models\\flat_plate.ply", "scene0.xf"))
    assert score(truth, feats).metrics == expected
    shutil.copy(truth / "scene0.xf", tmp_path)
    write_ini(truth / "scene0.ini", "scene0.ply", ("models/flat_plate.ply", "../scene0.xf"))
    assert "../scene0.xf is missing" in score(truth, feats).failed["missing_files"]


def test_a_split_chooses_among_two_descriptions_of_a_scene(tmp_path):
    truth, feats = write_data_set(tmp_path).values()
    (truth / "best view").mkdir()
    shutil.copy(truth / "scene0.ini", truth / "best view")
    assert list(score(truth, feats).failed) == ["repeated_name"]
    assert score(truth, feats, "best view").failed == {}


def test_a_scaled_pose_warns(tmp_path):
    run = one_pair(tmp_path, [(1, 1, 0)], [(1, 1, 0)], pose=np.diag([2.0, 2, 2, 1]))
    assert list(run.failed) == ["pose_not_rigid"]
