"""The field's abbreviations, with their units. A page explains those that it uses."""

import re
from collections.abc import Iterator

from highbeam.schemas.display import Chart, Page, Table

_LOWER = "Lower is better."
_TERMS = {
    "AP": "Average precision: the area under the curve of precision over recall.",
    "APH": "AP in which a match counts less the more its heading is off.",
    "NDS": "The nuScenes detection score, from 0 to 1: half mAP, and half the five mean errors.",
    "CDS": "The composite detection score, from 0 to 1: AP, scaled down by ATE, ASE and AOE.",
    "ATE": f"Average translation error: between the centres of a match, in metres. {_LOWER}",
    "ASE": f"Average scale error: 1 - IoU of a match, with its boxes aligned. {_LOWER}",
    "AOE": f"Average orientation error of the matches, in radians. {_LOWER}",
    "AVE": f"Average velocity error of the matches, in metres a second. {_LOWER}",
    "AAE": f"Average attribute error: the share of the matches with a wrong attribute. {_LOWER}",
    "IoU": "Intersection over union: how much two shapes overlap, from 0 to 1.",
    "F1": "The harmonic mean of precision and recall.",
    "F": "The harmonic mean of precision and recall, in which recall weighs beta squared.",
    "BEV": "Bird's-eye view: the boxes as seen from above.",
    "AOS": "Average orientation similarity: AP in the image, weighted by how well headings agree.",
    "R11": "AP read at 11 recalls, in percent.",
    "R40": "AP read at 40 recalls, in percent.",
    "L1": "Waymo's level 1, which counts the easier labels.",
    "L2": "In detection, Waymo's level 2, which counts the harder labels too. In planning, the "
    "distance from the plan to the path that was driven, in metres.",
    "HOTA": "Higher order tracking accuracy, from 0 to 1: the geometric mean of DetA and AssA.",
    "DetA": "Detection accuracy: the matches, over the matches, misses and false positives.",
    "DetRe": "Detection recall.",
    "DetPr": "Detection precision.",
    "AssA": "Association accuracy: how much of their tracks the two sides of a match share.",
    "AssRe": "Association recall. It falls when one object is given several ids.",
    "AssPr": "Association precision. It falls when one id follows several objects.",
    "LocA": "Localisation accuracy: the mean similarity of the matches, from 0 to 1.",
    "IDF1": "The F1 of the boxes when each object is assigned a single id for the whole scene.",
    "MOTA": "Tracking accuracy: 1, less the misses, false positives and switches per label.",
    "MOTAR": "MOTA at one recall, scaled so that it can reach 1 there.",
    "AMOTA": "The mean of MOTAR over the target recalls, from 0 to 1.",
    "MOTP": "How close the matches are. Beside AMOTA it is their mean distance in metres, and "
    "beside HOTA their mean similarity.",
    "AMOTP": f"The mean of MOTP over the target recalls, in metres. {_LOWER}",
    "GT": "Ground truth: the number of labelled boxes.",
    "FP": "False positives: the predicted boxes without a label.",
    "FN": "False negatives: the labelled boxes that were missed.",
    "IDS": "Identity switches: how often an object's predicted id changed.",
    "IDSW": "Identity switches: how often an object's predicted id changed.",
    "FRAG": "Fragmentations: how often an object was lost and then found again.",
    "MT": "Mostly tracked: the objects that were found in about 80% of their frames or more.",
    "ML": "Mostly lost: the objects that were found in under 20% of their frames.",
    "FAF": f"False alarms in a hundred frames. {_LOWER}",
    "TID": f"Track initialisation duration: until an object is first found, in seconds. {_LOWER}",
    "LGD": f"Longest gap duration: for how long an object is lost, in seconds. {_LOWER}",
    "Collision": "How often the plan hits an obstacle, from 0 to 1 unless it is marked with %.",
    "first_found_s": "The mean time until an object is first found, in seconds.",
    "longest_gap_s": "The mean of the longest time for which an object is lost, in seconds.",
}


def terms_of(page: Page) -> dict[str, str]:
    """In any letter case, and within a metric's name. A mean such as mAP goes with its term."""
    text = " ".join(_headings(page))
    words = {*re.findall(r"\w+", text), *re.findall(r"[^\W_]+", text)}
    spelt = {word.lower(): word for word in sorted(words, reverse=True)}
    terms = {}
    for term, meaning in _TERMS.items():
        if f"m{term.lower()}" in spelt:
            terms[f"{term}, m{term}"] = f"{meaning} m{term} is its mean."
        elif term.lower() in spelt:
            terms[term if term in words else spelt[term.lower()]] = meaning
    return terms


def _headings(page: Page) -> Iterator[str]:
    yield from (figure.label for figure in page.figures)
    for item in (item for section in page.sections for item in section.items):
        if isinstance(item, Table):
            yield from (item.title, *item.columns)
            if "metric" in item.columns:
                yield from (str(row[item.columns.index("metric")]) for row in item.rows)
        elif isinstance(item, Chart):
            yield from (item.title, item.y_title)
