"""`editor.py SPLUME` drives the language server through pygls's client. With `--time` it also prints how long answers take."""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

PROGRAM = """\
use lib::*;
type Reading = rstring sensor, float64 celsius;
composite Main {
    graph
        stream<Reading> Readings = FileSource() { param file: "é😀.csv"; format: csv; }
        stream<Reading> Hot = Custom(Readings as In) {
            logic onTuple In: { float64 limit = twice(40.0); if (celsius > sqrt(limit)) submit(In, Hot); }
        }
}
"""


class Editor:
    def __init__(self, folder):
        self.folder, self.client, self.published = folder, LanguageClient("test", "1"), asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda found: self.published.put_nowait(found))

    def show(self, name, text):
        """Gives the place of the `|` in the text."""
        uri, lines = (self.folder / name).as_uri(), text.split("|")[0].split("\n")
        item = types.TextDocumentItem(uri, "spl", 1, text.replace("|", ""))
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return types.TextDocumentIdentifier(uri), types.Position(
            len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2
        )

    async def diagnostics(self, name, text):
        self.show(name, text)
        return (await asyncio.wait_for(self.published.get(), 120)).diagnostics

    async def complete(self, text):
        items = await self.client.text_document_completion_async(types.CompletionParams(*self.show("Main.spl", text)))
        return [item.label for item in items]

    async def hover(self, text):
        return await self.client.text_document_hover_async(types.HoverParams(*self.show("Main.spl", text)))

    async def definition(self, text):
        found = await self.client.text_document_definition_async(types.DefinitionParams(*self.show("Main.spl", text)))
        return Path(found.uri).name, found.range.start.line, found.range.start.character


async def main(folder):
    (folder / "lib").mkdir()
    (folder / "lib/twice.spl").write_text(
        "namespace lib;\n// Doubles.\npublic float64 twice(float64 x) { return 2.0 * x; }"
    )
    (folder / "Main.spl").write_text("")
    (folder / "lib/another.spl").write_text("namespace other; public int32 twice() { return 2; }")
    (folder / "rules").mkdir()
    (folder / "rules/model.bmd").write_text("")
    editor = Editor(folder)
    await editor.client.start_io(sys.argv[1], "lsp")
    await editor.client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    editor.client.initialized(types.InitializedParams())

    assert not await editor.diagnostics("Main.spl", PROGRAM)
    (wrong,) = await editor.diagnostics("Main.spl", PROGRAM.replace("format:", "fromat:"))
    assert "did you mean `format`" in wrong.message and str(wrong.range) == "4:73-4:79", wrong
    (wrong,) = await editor.diagnostics("query.sql", "\nSELECT FROM;")
    assert wrong.range.start.line == 1, wrong
    wrong = await editor.diagnostics("rules/model.bmd", "\na sensor is a busines entity.")
    assert wrong[0].range.start.line == 1, wrong

    at = PROGRAM.replace
    assert "Reads tuples from a file" in str(await editor.hover(at("FileSource", "File|Source")))
    assert "csv | txt" in str(await editor.hover(at("format", "for|mat")))
    assert "float64 celsius" in str(await editor.hover(at("(celsius", "(cel|sius")))
    assert "sqrt(T x)" in str(await editor.hover(at("sqrt", "sqrt|")))
    assert "Doubles." in str(await editor.hover(at("twice", "tw|ice")))
    assert await editor.definition(at("twice", "tw|ice")) == ("twice.spl", 2, 15)
    assert await editor.definition(at("twice", "other::tw|ice")) == ("another.spl", 0, 30)
    assert await editor.definition(at("(limit", "(|limit")) == ("Main.spl", 6, 40)
    assert await editor.definition(at("(Readings", "(Read|ings")) == ("Main.spl", 4, 24)
    assert await editor.definition(at("(celsius", "(|celsius")) == ("Main.spl", 1, 39)

    assert await editor.complete(at("(celsius", "(In.|")) == ["sensor", "celsius"]
    assert (await editor.complete(at("(celsius", "(ce|")))[:3] == ["limit", "sensor", "celsius"]
    assert "hasHeaderLine" in await editor.complete(at("format: csv;", "has|"))
    assert (await editor.complete(at("format: csv", "format: |")))[:2] == ["csv", "txt"]
    assert "Aggregate" in await editor.complete(PROGRAM.split("Custom")[0] + "Agg|")
    assert "Aggregate" in await editor.complete(PROGRAM.split("Custom")[0] + "spl.relational::Agg|")

    document, _ = editor.show("Main.spl", at("    graph", "graph"))
    wanted = types.DocumentFormattingParams(document, types.FormattingOptions(4, True))
    assert [edit.new_text for edit in await editor.client.text_document_formatting_async(wanted)] == [PROGRAM]

    editor.show("Main.spl", "\ufeff" + at("    graph", "graph"))
    assert [edit.new_text for edit in await editor.client.text_document_formatting_async(wanted)] == [PROGRAM]

    for typed in range(len(PROGRAM)):
        await editor.complete(PROGRAM[:typed] + "|")
        await editor.hover(PROGRAM[:typed] + "|" + PROGRAM[typed + 3 :])

    if "--time" in sys.argv:
        step = "stream<Reading> S{0} = Filter(Readings) {{\nparam\nfilter:\ncelsius > {0}.0;\n}}\n"
        large = at("        stream<Reading> Hot", "".join(map(step.format, range(1000))) + "stream<Reading> Hot")
        for ask in (editor.complete, editor.hover, editor.definition):
            began = time.perf_counter()
            await ask(large.replace("(celsius", "(cel|sius"))
            print(f"{ask.__name__}: {(time.perf_counter() - began) * 1000:.0f} ms on 5,000 lines")

    await editor.client.shutdown_async(None)
    editor.client.exit(None)
    await editor.client.stop()


with tempfile.TemporaryDirectory(prefix="a folder ") as scratch:
    asyncio.run(asyncio.wait_for(main(Path(scratch)), 600))
