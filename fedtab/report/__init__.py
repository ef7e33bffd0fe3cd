"""From run records to tables, figures and one page."""

ANSWER = "answer.txt"  # beside the page
MODEL_CARD = "model-card.html"  # in the folder of a recommended run
