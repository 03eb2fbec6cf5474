"""Parsing JSON and XML within limits."""

import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from patchkin.errors import InputError
from patchkin.pipeline.inputs.text import File, read_text

MAX_JSON_MEGABYTES = 500
MAX_XML_MEGABYTES = 100
_NOT_SPACE = re.compile(r"\S")


def json_values(file: File, megabytes: int = MAX_JSON_MEGABYTES, *, outlines: bool) -> Iterator[Any]:
    """The value of a JSON file, or each of JSON Lines. Without `outlines` those are dropped, and numbers stay text."""
    text, end = read_text(file, megabytes), 0
    decoder = json.JSONDecoder() if outlines else json.JSONDecoder(parse_int=str, parse_float=str, object_hook=_lean)
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            yield value
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not valid JSON at line {error.lineno}: {error.msg}.") from error
    except ValueError:
        raise InputError(f"{file} has a number of thousands of digits.") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply to hold tags or shapes.") from None


def xml_root(file: File) -> Element:
    try:
        return ElementTree.fromstring(read_text(file, MAX_XML_MEGABYTES).lstrip())
    except DefusedXmlException:
        raise InputError(f"{file} declares XML entities, which are not allowed.") from None
    except ParseError as error:
        raise InputError(f"{file} is not valid XML: {error}.") from error


def tag_of(element: Element) -> str:
    """Without its namespace."""
    return element.tag.rpartition("}")[2]


def _lean(record: dict[str, Any]) -> dict[str, Any]:
    record.pop("segmentation", None)  # nine tenths of a COCO file
    if "rle" in record:
        record["rle"] = None
    return record
