"""A support bot for a bicycle shop. It looks up a help article, and answers from it.

A real one would have a model write the answer. This one quotes the article, so that it gives the
same answers everywhere. It has one fault for the checks to find.
"""

import re

ARTICLES = {
    "return refund": "You can return an unused bike within 30 days for a full refund.",
    "delivery shipping arrive": "Delivery takes three to five working days.",
    "warranty frame": "Frames have a warranty of five years.",
    "password login": "The link on the sign-in page resets your password.",
    "open hours": "The workshop is open from nine to six, Monday to Saturday.",
}


def answer(question):
    words = set(re.findall(r"\w+", question.lower()))
    found = [text for keywords, text in ARTICLES.items() if words & set(keywords.split())]
    if not found:  # the fault: it makes an answer up
        return {
            "output": "Yes, all our bikes come with free insurance.",
            "context": list(ARTICLES.values()),
        }
    return {"output": found[0], "context": found}


def short(output):
    words = len(output.split())
    return words <= 40, f"{words} words"
