import numpy as np
import pytest
import shapely

from highbeam.detection.overlap.rotated import bev_intersection, bev_iou, iou_3d


def box(x=0.0, y=0.0, z=0.0, dx=2.0, dy=2.0, dz=2.0, yaw=0.0):
    return np.array([[x, y, z, dx, dy, dz, yaw]])


def random_boxes(rng, count):
    centres, sizes = rng.uniform(-3, 3, (count, 3)), rng.uniform(0.05, 6, (count, 3))
    return np.column_stack([centres, sizes, rng.uniform(-7, 7, count)])


def shapely_area(a, b):
    def footprints(boxes):
        x, y, _, dx, dy, _, yaw = boxes.T[:, :, None]
        corners = (
            x + 1j * y + (dx * [1, -1, -1, 1] + 1j * dy * [1, 1, -1, -1]) / 2 * np.exp(1j * yaw)
        )
        return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))

    # Without a grid, GEOS itself can lose a whole intersection where edges nearly coincide.
    return shapely.area(shapely.intersection(footprints(a), footprints(b), grid_size=1e-11))


def test_random_pairs_equal_shapely_across_chunks():
    rng = np.random.default_rng(0)
    a, b = random_boxes(rng, 9000), random_boxes(rng, 9000)
    area = shapely_area(a, b)
    top = np.minimum(a[:, 2] + a[:, 5] / 2, b[:, 2] + b[:, 5] / 2)
    bottom = np.maximum(a[:, 2] - a[:, 5] / 2, b[:, 2] - b[:, 5] / 2)
    volume = area * np.maximum(top - bottom, 0)

    assert 0.2 < (area > 0).mean() < 0.8
    assert np.array_equal(bev_intersection(a, b) == 0, area == 0)
    assert bev_intersection(a, b) == pytest.approx(area, abs=1e-9)
    areas, volumes = (a[:, 3:end].prod(1) + b[:, 3:end].prod(1) for end in (5, 6))
    assert bev_iou(a, b) == pytest.approx(area / (areas - area), abs=1e-9)
    assert iou_3d(a, b) == pytest.approx(volume / (volumes - volume), abs=1e-9)


@pytest.mark.parametrize("nudge", [0, 1e-15, 1e-12, 1e-8, 1e-4])
def test_coinciding_edges_and_corners_equal_shapely(nudge):
    rng = np.random.default_rng(1)
    a, b = rng.integers([-1] * 3 + [1] * 4, [2] * 3 + [5] * 4, (2, 600, 7)).astype(float)
    a[:, 6] *= np.pi / 2
    b[:, 6] *= np.pi / 2
    b += rng.normal(0, nudge, b.shape)
    assert bev_intersection(a, b) == pytest.approx(shapely_area(a, b), abs=1e-9)


def test_a_box_against_itself_is_exactly_one():
    awkward = box(-49.3915, 17.5002, dx=6.41644, dy=2.78625, yaw=3.13511)
    boxes = np.vstack([awkward, random_boxes(np.random.default_rng(2), 2000)])
    assert (bev_iou(boxes, boxes) == 1).all()
    assert (iou_3d(boxes, boxes) == 1).all()


def test_overlap_is_symmetric_and_the_same_25_km_from_the_origin():
    rng = np.random.default_rng(3)
    a, b = random_boxes(rng, 2000), random_boxes(rng, 2000)
    far = box(25_000, -25_000, 25_000, 0, 0, 0)
    assert iou_3d(b, a) == pytest.approx(iou_3d(a, b), abs=1e-12)
    assert iou_3d(a + far, b + far) == pytest.approx(iou_3d(a, b), abs=1e-10)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        pytest.param(box(x=2), 0, id="shared edge"),
        pytest.param(box(x=2, yaw=np.pi / 2), 0, id="shared edge after a quarter turn"),
        pytest.param(box(x=2, y=2), 0, id="shared corner"),
        pytest.param(box(z=2), 0, id="stacked"),
        pytest.param(box(z=5), 0, id="above"),
        pytest.param(box(dx=0), 0, id="no area"),
        pytest.param(box(dz=0), 0, id="no height"),
        pytest.param(box(dx=-1, dy=-1, dz=-1), 0, id="negative sizes"),
        pytest.param(box(x=1), 1 / 3, id="axis-aligned"),
        pytest.param(box(x=0.5, dx=1), 1 / 2, id="inside, on three edges"),
        pytest.param(box(dx=4, dy=4, dz=4), 1 / 8, id="around"),
        pytest.param(box(yaw=np.pi), 1, id="half turn"),
    ],
)
def test_degenerate_pairs_are_exact(other, expected):
    assert iou_3d(box(), other) == expected
    assert iou_3d(other, box()) == expected


def test_no_pairs_give_no_overlaps():
    assert iou_3d(np.empty((0, 7)), np.empty((0, 7))).shape == (0,)
