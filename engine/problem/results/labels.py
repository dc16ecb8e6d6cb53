"""Headings that label rows and do not set them apart."""

import re

_NUMBER = r"(?: ?(?:id|no|nr|num|number|#))?"
REPLICATE = re.compile(
    r"(?:(?:bio|biol|biological|tech|technical) ?)?"
    rf"(?:rep|repl|replicate|replicateid|replikat|repeat|run|trial|well|experiment|exp|wiederholung){_NUMBER}"
)
INDEX = re.compile(rf"|#|no|nr|id|unnamed 0|(?:index|idx|row|obs|record|sample|tube|vial|cycle){_NUMBER}")
DATES = ("date", "datum", "fecha")
SUBJECT = re.compile(
    rf"(?:subject|subj|usubjid|patient|individual|participant|animal|mouse|rat|donor){_NUMBER}"
)
