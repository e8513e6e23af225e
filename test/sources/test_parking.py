import numpy as np

from vpr_ros.sources.parking import REFRESH_KEYFRAMES, SETTLING_KEYFRAMES, Parking


def noisy(image, seed):
    noise = np.random.default_rng(seed).normal(0, 3, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)


def parked_at(image):
    parking = Parking()
    for seed in range(SETTLING_KEYFRAMES + 2):
        parking.to_describe(noisy(image, seed), is_new=False)
    return parking


def test_a_view_that_stays_is_described_at_first_and_then_seldom(day_images):
    parking, views = Parking(), [noisy(day_images[0], seed) for seed in range(25)]
    fresh = [i for i, view in enumerate(views) if parking.to_describe(view, False) is view]
    assert fresh == [*range(SETTLING_KEYFRAMES + 1), REFRESH_KEYFRAMES, 2 * REFRESH_KEYFRAMES]


def test_another_view_or_a_move_ends_the_parking(day_images):
    for view, has_moved in (day_images[1], False), (noisy(day_images[0], 99), True):
        parking = parked_at(day_images[0])
        assert parking.is_parked
        assert parking.to_describe(view, has_moved) is view and not parking.is_parked
