import pyarrow as pa
import pyarrow.compute as pc
import pytest

from erdesk.columnar.unicode_classes import narrow_unicode_classes

PATTERNS = r"\pL{2}", r"[^\d:\pL]+", r"(?i)[]\pP]\p{Sc}?", r"\\pL|\[\pN", r"[[:digit:]\pZ]\pM?"


@pytest.mark.parametrize(
    "text", ["", "aZ1 -[]\\pL$ [7", "né 5€ e\u0301\u00a0名簿 ]»", "ʲa ₿", " \U0010ffff"]
)
def test_a_narrowed_pattern_has_the_same_matches(text):
    array = pa.array(["skipped ß", None, text]).slice(1)
    for pattern in PATTERNS:
        narrowed_pattern = narrow_unicode_classes(pattern, array)
        expected = pc.replace_substring_regex(array, pattern, "_")
        assert pc.replace_substring_regex(array, narrowed_pattern, "_") == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("a", r"[\x{24}]"), ("5 €", r"[\x{24}\x{20ac}]"), ("₿", r"\p{Sc}")]
)
def test_a_class_keeps_only_ascii_and_the_characters_of_the_input(text, expected):
    assert (
        narrow_unicode_classes(r"\p{Sc}", pa.chunked_array([[], [text]], pa.string())) == expected
    )
