"""Limits of the data, document and calculator tools."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Callable, Mapping

from .attempt import GIB, MIB, Attempt, Pace, case

OFFICE = "http://schemas.openxmlformats.org"


def nesting(t: Attempt, tool: str, depth: int, make: Callable[[int], str]) -> None:
    t.ok(tool, content=make(depth))
    t.past([f"more than {depth} levels", "as text"], tool, content=make(depth + 1))


def brackets(depth: int) -> str:
    return "[" * depth + "]" * depth


@case("Nesting in JSON")
def json_depth(t: Attempt) -> None:
    nesting(t, "json_query", t.value(), brackets)


@case("Nesting in YAML")
def yaml_depth(t: Attempt) -> None:
    blocks, flows = t.figures
    nesting(t, "yaml_query", blocks, lambda depth: "- " * depth + "x")
    nesting(t, "yaml_query", flows, brackets)


@case("Nesting in TOML")
def toml_depth(t: Attempt) -> None:
    nesting(t, "toml_query", t.value(), lambda depth: f"a = {brackets(depth)}")


@case("What YAML aliases add")
def aliases(t: Attempt) -> None:
    base, times = t.figures

    def copies(count: int) -> str:
        return f"a: &a {'x' * (MIB - 100)}\nb: [{'*a, ' * count}]\nc: 1"

    t.ok("yaml_query", content=copies(base // MIB + times - 1), query="c")
    t.past(["expand to more than", "as text"], "yaml_query", content=copies(base // MIB + times + 1), query="c")


@case("A row of delimited text")
def row(t: Attempt) -> None:
    size, cells = t.figures
    for named, at, past in [
        (f"{size // MIB} MiB", "a\n" + "x" * size, "a\n" + "x" * (size + 1)),
        (f"{cells} cells", "," * (cells - 1) + "a", "," * cells + "a"),
    ]:
        t.write("at.csv", at)
        t.write("past.csv", past)
        t.ok("csv_read", path="at.csv")
        t.past([named, "delimiter"], "csv_read", path="past.csv")


@case("Cells that `csv_write` fills in for missing keys")
def filled_cells(t: Attempt) -> None:
    keys = int(t.value() ** 0.5) + 1
    t.past([t.row.written, "same keys"], "csv_write", path="a.csv", rows=[{str(key): 1} for key in range(keys)])


@case("A table as JSON, for `query`", Pace.SPENDS, long_only=True, memory=3 * GIB)
def table(t: Attempt) -> None:
    # Each row repeats the column's name.
    t.write("a.csv", "n" * MIB + "\n" + "1\n" * (t.value() // MIB))
    t.past([t.row.written, "fewer `columns`"], "csv_read", path="a.csv", query="length")


@case("A filter's processor time", Pace.SPENDS)
def filter_time(t: Attempt) -> None:
    base, for_each_mb = t.figures
    megabytes = 0 if t.short else 1
    words = [f"after {base + for_each_mb * megabytes} s", "endless"]
    t.past(words, "json_query", content=f'"{"x" * 10**6 * megabytes}"', query="last(range(1e18))")


@case("A filter's memory")
def filter_memory(t: Attempt) -> None:
    base, times = t.figures
    words = [f"{base // MIB + times} MiB", "select less"]
    t.past(words, "json_query", content=f'"{"x" * (MIB - 2)}"', query=f". * {2 * (base // MIB + times)} | length")


@case("A filter's output")
def filter_output(t: Attempt) -> None:
    base, times = t.figures
    content, count = f'"{"x" * (MIB - 2)}"', base // MIB + times
    t.ok("json_query", content=content, query=f"range({count - 1}) as $n | .")
    t.past([f"{count} MiB", "limit"], "json_query", content=content, query=f"range({count + 1}) as $n | .")


def archive(t: Attempt, name: str, parts: Mapping[str, str], padded: str, size: int) -> int:
    """Writes a zip whose part `padded` is `size` spaces. Returns the size of the file."""
    with zipfile.ZipFile(t.root / name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        for part, text in parts.items():
            package.writestr(part, text)
        with package.open(padded, "w") as entry:
            for start in range(0, size, MIB):
                entry.write(b" " * min(MIB, size - start))
    return (t.root / name).stat().st_size


@case("A workbook unpacked")
def workbook(t: Attempt) -> None:
    base, times = t.figures
    allowed = base + times * archive(t, "a.xlsx", {"xl/workbook.xml": "<workbook/>"}, "xl/styles.xml", 2 * base)
    t.past([f"more than {allowed / MIB:.1f}".removesuffix(".0"), "CSV"], "csv_read", path="a.xlsx")


@case("A DOCX's XML unpacked")
def docx(t: Attempt) -> None:
    link = f'Type="{OFFICE}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"'
    parts = {"_rels/.rels": f'<Relationships><Relationship Id="r" {link}/></Relationships>'}
    archive(t, "a.docx", parts, "word/document.xml", t.value() + 1)
    t.past([t.row.written, "split it"], "read_file", path="a.docx")


def pdf(streams: list[bytes]) -> bytes:
    """One page, drawn by the first of the deflated `streams`. Each is a form, and may draw the next as /Next."""

    def resources(number: int) -> bytes:
        return b"/Resources<</XObject<</Next %d 0 R>>>>" % (number + 1)

    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R%s>>" % resources(4),
    ]
    for number, stream in enumerate(streams, 4):
        about = b"/Subtype/Form/Filter/FlateDecode/Length %d%s" % (len(stream), resources(number))
        objects.append(b"<<%s>>stream\n%s\nendstream" % (about, stream))
    body, places = b"%PDF-1.4\n", b"0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        places += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, text)
    count = len(objects) + 1
    end = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (count, len(body))
    return body + b"xref\n0 %d\n" % count + places + end


@case("Memory for a document", Pace.SPENDS, long_only=True, memory=2 * GIB)
def document_memory(t: Attempt) -> None:
    packer = zlib.compressobj(1)
    stream = b"".join(packer.compress(b" " * MIB) for _ in range(t.value() // MIB + 1)) + packer.flush()
    t.write("a.pdf", pdf([stream]))
    t.past([t.row.written, "[Ss]plit"], "read_file", path="a.pdf")


@case("A PDF's processor time", Pace.SPENDS, long_only=True)
def pdf_time(t: Attempt) -> None:
    t.write("a.pdf", pdf([zlib.compress(b"/Next Do " * 100)] * 3 + [zlib.compress(b"0 g " * 100_000)]))
    t.past([t.row.written, "[Ss]plit"], "read_file", path="a.pdf")


def calculate(t: Attempt, make: Callable[[int], str], words: list[str]) -> None:
    t.ok("calculator", expression=make(t.value()))
    t.past(words, "calculator", expression=make(t.value() + 1))


@case("An expression")
def expression(t: Attempt) -> None:
    calculate(t, lambda size: "1+" + "1".rjust(size - 2), [t.row.written, "in parts"])


@case("Nesting in an expression")
def expression_depth(t: Attempt) -> None:
    calculate(t, lambda depth: "(" * (depth - 1) + "1" + ")" * (depth - 1), [f"over {t.value()}", "in parts"])


@case("Digits of a value")
def digits(t: Attempt) -> None:
    calculate(t, lambda count: "9" * count, [t.row.written, "log10"])


@case("A modulus or its exponent")
def modulus(t: Attempt) -> None:
    calculate(t, lambda bits: f"pow(3, 5, 2^{bits} - 1)", [f"at most {t.value()} bits", "smaller"])


@case("A calculation's time", Pace.SPENDS, long_only=True)
def calculation_time(t: Attempt) -> None:
    with t.lasting(t.value()):
        t.past([t.row.written, "in parts"], "calculator", expression="+".join(["pow(3, 2^3000, 3^2000+2)"] * 40_000))
