from datetime import datetime, timedelta

import numpy as np
import pytest

from asc_index.errors import InputError
from asc_index.places import find_place, nearest_towns, time_zone_at
from asc_index.places.positions import on_globe

PARIS, PARIS_TEXAS, MUNICH = (48.85, 2.35), (33.66, -95.56), (48.14, 11.58)


def holds(place, position):
    if place.area is None:
        return np.linalg.norm(on_globe(*place.centre) - on_globe(*position)) <= place.km
    return place.holds(nearest_towns(*np.array([position], float).T))[0]


@pytest.mark.parametrize(
    ("names", "centre"),
    [
        (["Paris", " PARIS ", "Paris, FR", "paris,france", "Paris, Île-de-France"], PARIS),
        (["Paris, Texas", "Paris, TX", "Paris, TX, USA"], PARIS_TEXAS),
        (["Munich", "München", "Mu\u0308nchen", "Muenchen", "Мюнхен", "München, Bayern"], MUNICH),
        (["New York", "New York, NY", "New York City"], (40.71, -74.01)),
        (["St. Louis, MO", "Saint-Louis, US"], (38.63, -90.2)),
        (["Cambridge, UK", "Cambridge, England"], (52.2, 0.12)),
        (["Toronto", "Toronto, Ontario", "Toronto, ON, Canada"], (43.7, -79.4)),
        (["London, Ontario", "London, Canada"], (42.98, -81.23)),
        (["Florence", "Firenze", "Florence, Tuscany"], (43.78, 11.25)),
        (["Buenos Aires"], (-34.61, -58.38)),
    ],
)
def test_a_town_is_found_however_it_is_spelled(names, centre):
    (place,) = {find_place(name) for name in names}
    assert place.centre == pytest.approx(centre, abs=0.02)
    assert place.area is None and 5 <= place.km <= 40
    assert find_place(place.name) == place


@pytest.mark.parametrize(
    ("names", "inside", "outside"),
    [
        (["France"], (48.58, 7.75), (48.57, 7.82)),  # Strasbourg, and Kehl across the Rhine
        (["USA"], PARIS_TEXAS, (43.65, -79.38)),
        (["Texas"], PARIS_TEXAS, (35.47, -97.52)),
        (["Scotland"], (56.8, -5.0), (54.97, -1.61)),
        (["Fiji"], (-16.8, -179.97), (-30, -140)),
        (["Spain", "España", "Spanien"], (40.42, -3.7), (14.61, 120.99)),
        (["Germany", "Deutschland", "Allemagne"], MUNICH, (47.8, 13.04)),
        (["Japan", "日本"], (35.36, 138.73), (35.1, 129.04)),
        (["Vietnam"], (21.03, 105.85), (17.97, 102.6)),  # Hanoi has Bangkok's time zone
        (["Tuscany", "Toscana", "Toskana"], (43.07, 11.61), (43.11, 12.39)),
        (["Ontario"], (45.42, -75.7), (34.06, -117.65)),
        (["Bavaria", "Bayern"], (47.56, 10.75), (48.78, 9.18)),
        (["Florence Province"], (43.58, 11.32), (43.32, 11.33)),
        (["Wyoming"], (44.46, -110.83), (44.66, -111.1)),  # Old Faithful, and its nearest town
        (["Bali"], (-8.83, 115.09), (-8.58, 116.1)),
        (["Mallorca", "Majorca"], (39.96, 3.21), (40.0, 3.84)),
        (["Corfu"], (39.79, 19.7), (39.5, 20.26)),
        (["Houston"], (29.78, -95.63), (29.3, -94.8)),  # its west, and Galveston
        (["Dallas"], (32.9, -96.77), (32.75, -97.33)),
    ],
)
def test_a_place_holds_its_own_positions(names, inside, outside):
    (place,) = {find_place(name) for name in names}
    assert holds(place, inside) and not holds(place, outside)
    assert find_place(place.name) == place


@pytest.mark.parametrize(
    ("position", "country", "neighbour"),
    [
        ((43.0790, -79.0784), "Canada", "USA"),  # Table Rock, at Niagara Falls
        ((43.0805, -79.0700), "USA", "Canada"),  # Goat Island, across from it
        ((-25.6830, -54.4550), "Argentina", "Brazil"),  # the park at Iguazú
        ((-25.6843, -54.4398), "Brazil", "Argentina"),
        ((-17.9250, 25.8480), "Zimbabwe", "Zambia"),  # Victoria Falls
        ((41.9022, 12.4539), "Vatican City", "Italy"),  # St Peter's
        ((41.9031, 12.4663), "Italy", "Vatican City"),  # Castel Sant'Angelo
        ((45.8786, 6.8873), "France", "Italy"),  # Aiguille du Midi
        ((45.9822, 7.6770), "Switzerland", "Italy"),  # Hörnli hut
        ((47.4130, 10.9800), "Germany", "Austria"),  # Zugspitzplatt
        ((28.0026, 86.8528), "Nepal", "China"),  # Everest's base camp
        ((49.0510, -113.9030), "Canada", "USA"),  # Waterton
        ((32.5325, -117.0380), "Mexico", "USA"),  # Tijuana
        ((36.1440, -5.3430), "Gibraltar", "Spain"),
    ],
)
def test_a_landmark_near_a_border_is_in_its_own_country(position, country, neighbour):
    assert holds(find_place(country), position) and not holds(find_place(neighbour), position)


@pytest.mark.parametrize(
    ("name", "photos", "meant", "namesakes"),
    [
        ("Springfield", {"Springfield, Oregon": 1}, "Springfield, Oregon", []),
        ("Paris", {"Paris, Texas": 1}, "Paris, Texas", []),
        ("Paris", {"Paris, Texas": 9, "Paris, France": 1}, "Paris, France", ["Paris, Texas"]),
        (
            "Georgia",
            {"Georgia, GE": 1, "Georgia State, US": 2},
            "Georgia State, US",
            ["Georgia, GE"],
        ),
        ("Florence", {"Florence, Italy": 1, "Florence Province, Italy": 9}, "Florence, Italy", []),
        ("Ontario", {}, "Ontario, Canada", []),
    ],
)
def test_the_place_with_photos_is_preferred(name, photos, meant, namesakes):
    place = find_place(name, lambda places: [photos.get(each.name, 0) for each in places])
    assert (place.name, list(place.namesakes)) == (meant, namesakes)


def test_photos_do_not_make_a_village_of_a_country():
    assert find_place("España", lambda places: [each.area is None for each in places]).area


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Springfield", "could be 'Springfield, Missouri'"),
        ("Georgia", "'Georgia, GE' or 'Georgia State, US'"),
        ("London, Bavaria", "'London, Ontario'"),
        ("Narnia", "no town, country, region or island is called 'Narnia'"),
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
