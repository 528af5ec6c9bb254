"""Made-up prose from small grammars: varied enough to pass the filters, and regular enough to learn in seconds."""

from __future__ import annotations

import random
import re

_WORDS = {
    "name": "Ada Bruno Carmen Dev Elif Farid Greta Hana Ivo Jun Kofi Lena Mateo Nia Omar Priya Rosa Sven Tariq Yuki",
    "place": "Alderbrook Brightwater Coldharbour Dunmere Eastvale Foxhollow Greyford Highmoor Ironbridge Kingsmead",
    "person": "teacher farmer baker doctor engineer gardener student painter sailor librarian neighbour carpenter",
    "quality": "careful small bright quiet ancient useful heavy narrow gentle simple unusual warm sturdy familiar "
    "modern delicate popular rough clean steady",
    "how": "slowly quickly carefully often rarely gladly quietly finally patiently usually",
    "did": "found moved measured repaired studied described watched cleaned carried sold opened painted compared "
    "checked covered noticed shared tested borrowed replaced",
    "do": "find move measure repair study describe watch clean carry compare check cover share test replace protect",
    "time": "morning evening winter summer spring autumn weekend afternoon harvest holiday",
    "number": "two three four five six seven eight nine ten twelve twenty forty",
    "where": "near behind beside under above inside beyond around",
}
TOPICS = {
    "gardening": "seed hedge orchard trellis greenhouse blossom spade pond vine meadow fence sapling root basket",
    "cooking": "oven kettle recipe loaf sauce ladle pantry dumpling skillet lemon pepper bowl pastry onion",
    "astronomy": "telescope comet planet mirror orbit crater lens nebula chart meteor dome signal moon shadow",
    "sailing": "mast rudder anchor harbour compass sail current lighthouse cabin rope island tide deck map",
    "music": "violin melody drum chorus piano concert flute rhythm stage ballad trumpet record string song",
    "building": "bridge tower window staircase brick roof beam cellar ladder chimney tunnel gate floor wall",
}
_ENGLISH = [
    "The {quality} {person} {did} the {thing} {where} the {thing} {clause}.",
    "In the {time}, {name} {how} {did} {number} {thing}s with the {person} from {place}.",
    "{name} says that it is {quality} work to {do} the {thing} {clause}.",
    "Most {person}s {how} {do} their {thing}s and then {do} the {quality} {thing}.",
    "Why would the {person} of {place} {do} such {quality} {thing}s?",
    "You have to {do} the {thing} {how}, or the {thing} will be too {quality} to {do}.",
    "After {name} {did} the {thing}, the {quality} {thing} {where} it seemed {quality} again.",
    "Each {time} the people of {place} {do} {number} {quality} {thing}s {clause}.",
    "Nobody {did} the {thing} that {name} had {did} {where} the {quality} {thing}.",
]
_CLAUSES = [
    "before the {time} ended",
    "because {name} {did} it",
    "while the {person} {did} the {thing}",
    "so that {name} could {do} it",
    "although it was {quality}",
    "for {number} {time}s",
]
_FOREIGN = {
    "de": (
        "Am Morgen|Im Winter|Nach der Arbeit|Seit vielen Jahren|Jeden Sonntag",
        "besucht|beschreibt|sucht|zeichnet|beobachtet",
        "die Lehrerin|unser Nachbar|ein junger Bäcker|meine Schwester",
        "den alten Garten hinter der Kirche.|das kleine Haus am Fluss.|die schönen Brücken der Stadt.",
    ),
    "fr": (
        "Chaque matin,|Pendant l'hiver,|Depuis longtemps,|Après le déjeuner,",
        "notre voisine|le jeune boulanger|ma grand-mère|un vieux marin",
        "regarde|dessine|cherche|décrit",
        "le petit jardin derrière l'église.|les bateaux dans le port.|la maison près de la rivière.",
    ),
    "es": (
        "Cada mañana,|Durante el invierno,|Desde hace años,|Después de comer,",
        "nuestra vecina|el joven panadero|mi abuela|un viejo marinero",
        "mira|dibuja|busca|describe",
        "el pequeño jardín detrás de la iglesia.|los barcos del puerto.|la casa junto al río.",
    ),
}
LANGUAGES = tuple(_FOREIGN)


def fill(template: str, topic: str, rng: random.Random) -> str:
    def choose(match: re.Match[str]) -> str:
        if match[1] == "clause":
            return fill(rng.choice(_CLAUSES), topic, rng)
        return rng.choice((TOPICS[topic] if match[1] == "thing" else _WORDS[match[1]]).split())

    return re.sub(r"\{(\w+)\}", choose, template)


def paragraphs(rng: random.Random, topic: str, count: int, language: str = "en") -> list[str]:
    def sentence() -> str:
        if language == "en":
            return fill(rng.choice(_ENGLISH), topic, rng)
        return " ".join(rng.choice(part.split("|")) for part in _FOREIGN[language])

    return [" ".join(sentence() for _ in range(rng.randint(3, 6))) for _ in range(count)]
