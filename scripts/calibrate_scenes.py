"""Write models/words-scenes.npz: the common scenes against which a phrase is judged, and the cut.

python scripts/calibrate_scenes.py DATA/wider/heads --models DIR
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from asc_index.imaging import open_pages, read_picture
from asc_index.imaging.overview import overview
from asc_index.modelstore.archive import bundled_models_folder, pack_arrays
from asc_index.words.files import SCENES_FILE
from asc_index.words.model import WordModel
from asc_index.words.scenes import levels_among

LABELS = Path(__file__).parent / "labels" / "scenes.csv"
RIVALS = (2, 4, 6, 8, 10, 12, 16, 24, 32, 64)
# What photo collections show: occasions, activities, people, places, things and kinds of picture.
SCENES = """
a wedding, a christening, a funeral, a graduation, a birthday, christmas, a carnival, a concert,
a conference, a lecture, an interview, a speech, a protest, an election, a banquet, a barbecue,
a reunion, a school play, a church service, a fashion show, a film premiere, an exhibition,
a fair, a holiday, a night out, a dinner, breakfast, a race, a match, a competition, a rehearsal,
an accident, a fire, a war, a road trip, a business trip, a first day at school, a celebration,
cooking, eating, drinking, reading, writing, painting, singing, playing music, playing cards,
sleeping, talking, laughing, hugging, kissing, waving, clapping, posing, walking, hiking, jogging,
cycling, driving, sailing, rowing, swimming, skiing, skating, surfing, climbing, camping, fishing,
riding a horse, gardening, cleaning, building, working at a desk, studying, teaching, waiting,
queueing, travelling, sightseeing, sunbathing, exercising, yoga, boxing, playing tennis,
playing football, playing golf, playing basketball, opening presents, taking pictures, praying,
a baby, a toddler, a boy, a girl, children, teenagers, a man, a woman, an old man, an old woman,
two men, two women, a mother and child, a father and son, grandparents, siblings, friends,
colleagues, neighbours, guests, a crowd, an audience, a team, a class, a band, a choir, a bride,
tourists, fans, volunteers, soldiers, police officers, firefighters, doctors, a patient, workers,
farmers, a chef, a vendor, a politician, businessmen, an actor, a model, an athlete, a scientist,
people, a person, people standing, people sitting, people in suits, people in costumes,
people in uniform, a living room, a kitchen, a bedroom, a bathroom, an office, a classroom,
a library, a hall, a stage, a restaurant, a cafe, a bar, a shop, a market, a hotel, a hospital,
a factory, a workshop, a gym, a stadium, a museum, a church, a temple, a castle, a house,
a station, an airport, a street, a square, a city, a village, a bridge, a harbour, a park,
a playground, a garden, a farm, a field, a forest, mountains, a lake, a river, a beach, the sea,
a desert, a swimming pool, a zoo, snow, rain, a sunset, the sky, night, indoors, outdoors,
a dog, a cat, a horse, a bird, cattle, wild animals, fish, an insect, flowers, trees, food, a cake,
fruit, wine, a table, furniture, a toy, a book, a computer, a phone, a car, a bicycle, a bus,
a train, a boat, an aeroplane, a machine, a flag, a sign, a trophy, a microphone, balloons,
fireworks, clothes, a statue, a drawing, a poster, a document, a screenshot, a map, a portrait,
a selfie, a group portrait, a landscape, a close-up, an old photograph, a news photo, a snapshot
"""


def best_rivals(model, scenes, heads):
    """The number of rivals at which the lesser of precision and recall is greatest."""
    with LABELS.open(newline="") as file:
        rows = list(csv.DictReader(file))
    phrases = sorted({row["scene"] for row in rows})
    shows = np.equal.outer([row["scene"] for row in rows], phrases)
    pictures = (read_picture(overview(next(open_pages(heads / row["name"])))) for row in rows)
    vectors = np.concatenate([model.describe([picture]) for picture in pictures])
    products, scores = vectors @ model.scene_phrase(phrases).vectors.T, {}
    for rivals in RIVALS:
        fits = products >= levels_among(vectors, scenes, rivals)[:, np.newaxis]
        right = (fits & shows).sum(axis=0)
        precision, recall = (np.mean(right / each.sum(axis=0).clip(1)) for each in (fits, shows))
        scores[rivals] = min(precision, recall)
        print(f"{rivals} rivals: precision {precision:.2f}, recall {recall:.2f}")
    return max(scores, key=scores.get)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("heads", type=Path)
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    model = WordModel(options.models)
    names = [" ".join(scene.replace("-", " ").split()) for scene in SCENES.split(",")]
    scenes = model.scene_phrase(names).vectors.astype(np.float16)
    arrays = {"scenes": scenes, "rivals": np.array(best_rivals(model, scenes, options.heads))}
    (bundled_models_folder() / SCENES_FILE).write_bytes(pack_arrays(arrays))


if __name__ == "__main__":
    main()
