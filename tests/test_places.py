from datetime import datetime, timedelta

import pytest

from asc_index.errors import InputError
from asc_index.places import find_place, region_of, time_zone_at

PARIS, PARIS_TEXAS, MUNICH = (48.85, 2.35), (33.66, -95.56), (48.14, 11.58)


@pytest.mark.parametrize(
    ("names", "centre"),
    [
        (["Paris", " PARIS ", "Paris, FR", "paris,france"], PARIS),
        (["Paris, Texas", "Paris, TX", "Paris, TX, USA"], PARIS_TEXAS),
        (["Munich", "München", "Mu\u0308nchen", "Muenchen", "Мюнхен"], MUNICH),
        (["New York", "New York, NY"], (40.71, -74.01)),
        (["St. Louis, MO", "Saint-Louis, US"], (38.63, -90.2)),
        (["Cambridge, UK", "Cambridge, England"], (52.2, 0.12)),
    ],
)
def test_a_town_is_found_however_it_is_spelled(names, centre):
    (place,) = {find_place(name) for name in names}
    assert place.centre == pytest.approx(centre, abs=0.02)
    assert place.regions is None and 5 <= place.km <= 40
    assert find_place(place.name) == place


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("France", (48.58, 7.75), (48.57, 7.82)),  # Strasbourg, and Kehl across the Rhine
        ("USA", PARIS_TEXAS, (43.65, -79.38)),
        ("Texas", PARIS_TEXAS, (35.47, -97.52)),
        ("Scotland", (56.8, -5.0), (54.97, -1.61)),
        ("Fiji", (-16.8, -179.97), (-30, -140)),
    ],
)
def test_a_country_or_state_holds_its_own_positions(name, inside, outside):
    low, high = find_place(name).regions
    assert low <= region_of(*inside) <= high
    assert not low <= region_of(*outside) <= high


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Springfield", "could be 'Springfield, Missouri'"),
        ("Georgia", "'Georgia, GE' or 'Georgia State, US'"),
        ("London, Ontario", "'London, Canada'"),
        ("Narnia", "no town, country or US state is called 'Narnia'"),
        (" , ", "no town"),
        ("|", "no town"),
    ],
)
def test_an_unclear_name_is_refused_with_the_choices(name, message):
    with pytest.raises(InputError, match=message):
        find_place(name)


def test_time_zones_on_land_and_at_sea():
    summer = datetime(2020, 7, 1)
    assert time_zone_at(*PARIS).utcoffset(summer) == timedelta(hours=2)
    assert time_zone_at(-30, -136).utcoffset(summer) == timedelta(hours=-9)
