import gzip
import json
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from highbeam.formats.ply import read_mesh
from highbeam.protocols.keypoints.geometry import is_rigid, mean_edge_length
from highbeam.protocols.keypoints.reading.formats import read_feat, read_ini, read_pose
from highbeam.schemas.errors import InputError
from tests.keypoint_scenes import grid, write_ply

INI = """[MODELS]
NUMBER = 1
MODEL_0 = "/a b/5%.ply"
MODEL_0_GROUNDTRUTH = "/p.xf"
[SCENE]
PATH=/s.ply"""
FEAT = "2\n1 2 3 0.5 7 0.9\n4 5 6 0.5 8 0.1\n"
POSE = "1 0 0 5\n0 1 0 6\n0 0 1 7\n0 0 0 1\n"
HEADER = "ply\nformat ascii 1.0\nelement vertex 3\n" + "".join(
    f"property float {a}\n" for a in "xyz"
)
FACES = "element face 1\nproperty list uchar int vertex_indices\n"
PLY = HEADER + FACES + "end_header\n0 0 0\n3 0 0\n0 4 0\n3 0 1 2\n"
READERS = [(read_ini, INI), (read_feat, FEAT), (read_pose, POSE), (read_mesh, PLY)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")

    def read(reader, content, name="file"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(str(folder / name))

    return read


def test_the_real_files_parse(data):
    root = data / "keypoints"
    inis = [read_ini(str(path)) for path in root.rglob("*.ini")]
    poses = [pose for ini in inis for _, pose in ini.models]
    assert (len(inis), len(poses)) == (17, 49)
    assert all((root / "kinect" / pose[1:]).is_file() for pose in poses)
    assert [is_rigid(read_pose(str(path))) for path in root.rglob("*.xf")] == [True] * 51


def test_real_meshes_have_the_measured_sizes_and_resolutions(data):
    measured = json.loads((data / "keypoints" / "measured.json").read_text())
    meshes = {path.stem: read_mesh(str(path)) for path in (data / "keypoints").rglob("*.ply")}
    assert (len(meshes["rs1_0"].vertices), meshes["rs1_0"].faces) == (114364, [])
    for name in "bun_zipper_0", "Doll018_0.ply", "mario000_0.ply", "PeterRabbit001_0.ply":
        mesh, expected = meshes[name.removesuffix(".ply")], measured[name]
        assert (len(mesh.vertices), len(mesh.faces[0])) == (expected["vertices"], expected["faces"])
        assert mean_edge_length(*mesh) == pytest.approx(expected["mean_edge"], rel=1e-12)


@pytest.mark.parametrize(("reader", "text"), READERS, ids=["ini", "feat", "xf", "ply"])
def test_files_as_people_save_them(read, reader, text):
    clean = repr(read(reader, text))
    for saved in (
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        "\ufeff" + text,
        text.replace("\n", " \n\n"),
        text.replace("0 ", "0\t"),
        text.rstrip(),
    ):
        assert repr(read(reader, saved)) == clean
    assert repr(read(reader, gzip.compress(text.encode()), "file.gz")) == clean


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_binary_rows_may_start_with_a_line_feed(read, line_end):
    header = HEADER.replace("ascii", "binary_little_endian").replace("float", "uchar")
    header = (header + "end_header\n").replace("\n", line_end)
    assert read(read_mesh, header + "\n" * 9).vertices.tolist() == [[10, 10, 10]] * 3


def test_an_ini_may_be_indented_and_in_lower_case(read):
    saved = INI.lower().replace("\nmodel", "\n  model")
    assert read(read_ini, saved) == ("/s.ply", [("/a b/5%.ply", "/p.xf")])


def test_an_ini_comment_is_not_part_of_its_value(read):
    saved = INI.replace("a b", "a #2").replace("\n", '  # "checked"\n')
    assert read(read_ini, saved + " ; too") == ("/s.ply", [("/a #2/5%.ply", "/p.xf")])


def test_a_feat_may_be_empty_or_have_semicolons_and_more_columns(read):
    assert read(read_feat, "").shape == read(read_feat, "0\n").shape == (0, 6)
    assert read(read_feat, "1;;;\n1;2;3;4;5;6;7").tolist() == [[1, 2, 3, 4, 5, 6]]


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_feat, FEAT.replace("2\n", "3\n"), "the count is 3, and 2 rows follow"),
        (read_feat, FEAT[2:], "line 1: .* is not the count"),
        (read_feat, FEAT.replace(".", ","), "line 2: '0,5' is not a number.*decimal point"),
        (read_feat, FEAT.replace("4 5", "nan 5"), "line 3: .* not finite"),
        (read_feat, FEAT.replace(" 0.1", ""), "line 3: 5 values, where 6"),
        (read_feat, "1\n\n1 2 3", "line 3: 3 values, where 6"),
        (read_feat, "99999999999\n", "over the limit"),
        (read_pose, "1 0 0 0\n0 1 0 0\n0 0 1 0\n5 6 7 1", "transposed"),
        (read_pose, POSE.replace("\n", " 0\n"), "5 columns"),
        (read_ini, INI.replace("= 1", "= 2"), "NUMBER is 2, and 1 models"),
        (read_ini, INI.replace("_GROUNDTRUTH", "_POSE"), "no MODEL_0_GROUNDTRUTH"),
        (read_ini, INI + "\nPATH=/t.ply", "already exists"),
        (read_mesh, PLY[:-8], "end-of-file"),
        (read_mesh, PLY.replace("1 2\n", "1 3\n"), "a face uses vertex 3"),
        (read_mesh, PLY.replace("0 4 0", "0 nan 0"), "vertex 2"),
        (read_mesh, PLY.replace(FACES, ""), "more rows than"),
        (read_mesh, PLY.replace("vertex 3", "vertex 9999999999"), "announces 9,999,999,999"),
        (read_mesh, PLY.replace("float z", "float w"), "no vertices"),
        (read_mesh, PLY.replace("vertex_indices", "corners"), "no property vertex_indices"),
        (read_mesh, "solid cube", "no PLY header"),
        (read_mesh, "", "it is empty"),
    ],
)
def test_a_fault_names_the_file_and_its_cause(read, reader, text, message):
    with pytest.raises(InputError, match=f"file.*{message}"):
        read(reader, text)


@pytest.mark.parametrize("options", [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}])
@pytest.mark.parametrize("corners", [(3, 3), (3, 4), (4, 4)])
def test_every_ply_encoding_and_polygon(tmp_path, options, corners):
    vertices, squares = grid(3)
    faces = [square[:size] for square, size in zip(squares, corners, strict=False)]
    path = write_ply(tmp_path / "a.ply", vertices, faces, **options)
    mesh = read_mesh(str(path))
    assert mesh.vertices.tolist() == vertices.tolist()
    assert [tuple(face) for each in mesh.faces for face in each.tolist()] == faces
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(InputError, match=r"a\.ply"):
        read_mesh(str(path))


def test_a_ply_comment_may_have_accents(read):
    assert mean_edge_length(*read(read_mesh, PLY.replace("1.0\n", "1.0\ncomment é\n"))) == 4


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 6), max_size=5),
    st.sampled_from([" ", "\t", "  "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_keypoints_survive_writing(read, rows, separator, newline):
    text = newline.join([str(len(rows)), *(separator.join(map(repr, row)) for row in rows)])
    assert np.array_equal(read(read_feat, text), np.reshape(rows, (-1, 6)))


@pytest.mark.parametrize(("reader", "text"), READERS, ids=["ini", "feat", "xf", "ply"])
@given(
    start=st.floats(0, 1), length=st.integers(0, 9), noise=st.text("0139-.e \n[]=x\0", max_size=4)
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(
    read, reader, text, start, length, noise
):
    at = int(start * len(text))
    with suppress(InputError):
        assert type(read(reader, text[:at] + noise + text[at + length :])) is type(
            read(reader, text)
        )


paths = st.text("aé1/\\ .%=:;#[]", min_size=1, max_size=8)
newlines = st.sampled_from(["\n", "\r\n", "\n\n  "])


@given(
    paths,
    st.lists(st.tuples(paths, paths), min_size=1, max_size=3),
    st.sampled_from(['{}="{}"', "{} = '{}'", '{}\t= "{}" ; "old"']),
    newlines,
)
def test_an_inis_quoted_paths_survive_writing(read, scene, models, entry, newline):
    lines = ["[SCENE]", entry.format("PATH", scene), "[MODELS]", f"NUMBER={len(models)}"]
    for index, (model, pose) in enumerate(models):
        lines += [entry.format(f"MODEL_{index}_GROUNDTRUTH", pose)]
        lines += [entry.format(f"MODEL_{index}", model)]
    assert read(read_ini, newline.join(lines)) == (scene, models)


points = st.tuples(*[st.floats(-1e9, 1e9)] * 3)


@given(
    st.lists(points, min_size=4, max_size=4),
    st.sampled_from([repr, "{:+.17e}".format]),
    st.sampled_from([" ", "\t", "; "]),
    newlines,
)
def test_a_pose_survives_writing(read, columns, spell, separator, newline):
    pose = [*np.transpose(columns).tolist(), [0, 0, 0, 1]]
    text = newline.join(separator.join(map(spell, row)) for row in pose)
    assert read(read_pose, text).tolist() == pose


@given(
    st.lists(points, min_size=4, max_size=5),
    st.lists(st.lists(st.integers(0, 3), min_size=3, max_size=4), max_size=4),
    st.sampled_from(["ascii", "binary_little_endian", "binary_big_endian"]),
)
def test_a_mesh_of_mixed_polygons_survives_writing(read, vertices, faces, form):
    header = HEADER.replace("ascii", form).replace("3", str(len(vertices)))
    header = header.replace("float", "double") + FACES.replace("1", str(len(faces)))
    rows = [("3d", row) for row in vertices] + [(f"B{len(f)}i", [len(f), *f]) for f in faces]
    body = b"".join(
        f"{' '.join(map(repr, row))}\n".encode()
        if form == "ascii"
        else struct.pack((">" if "big" in form else "<") + layout, *row)
        for layout, row in rows
    )
    mesh = read(read_mesh, f"{header}end_header\n".encode() + body)
    assert np.array_equal(mesh.vertices, vertices)
    assert [face for each in mesh.faces for face in each.tolist()] == sorted(faces, key=len)
