"""What MkDocs adds to the pages: the README, the changelog, and the reference from the code."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src" / "napari_saliency"
SECTIONS = {
    "stacks": "Maps",
    "batch": "Maps",
    "io": "Pictures",
    "models": "Models",
    "vision": "Early vision",
    "cliques": "Pop-out",
    "stimuli": "Pop-out",
    "scanpaths": "Scanpaths",
    "gaze": "Gaze",
    "study": "Studies",
    "regions": "Design checks",
    "design": "Design checks",
    "core": "Errors",
}


def public_names(stub: Path) -> list[str]:
    """Return the dotted place, below the stub's package, of each name that it exports."""
    text = stub.read_text(encoding="utf-8")
    found = re.findall(r"from \.(\S+) import \(?\s*(\w+) as", text)
    return [f"{module}.{name}" for module, name in found]


def reference() -> str:
    """Return a mkdocstrings directive for every public name, by section."""
    sections: dict[str, list[str]] = {title: [] for title in SECTIONS.values()}
    for name in public_names(PACKAGE / "__init__.pyi"):
        sections[SECTIONS[name.partition(".")[0]]].append(name)
    in_viewer = public_names(PACKAGE / "viewer" / "__init__.pyi")
    sections["`napari_saliency.viewer`"] = [f"viewer.{name}" for name in in_viewer]
    return "\n\n".join(
        "\n\n".join([f"## {title}", *(f"::: napari_saliency.{name}" for name in names)])
        for title, names in sections.items()
    )


def on_files(files, config):
    """Add the README and the changelog, with their links made relative to the manual."""
    for page, source in ("index.md", "README.md"), ("changelog.md", "CHANGELOG.md"):
        text = (ROOT / source).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        text = re.sub(r"\[([^]]+)\]\((LICENSE|CITATION\.cff)\)", r"\1", text)
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown, page, config, files):
    """Append the reference to its page."""
    return f"{markdown}\n{reference()}" if page.file.src_uri == "api.md" else markdown


def on_page_content(html, page, config, files):
    """Show the docstrings' cross-references, such as :func:`~a.b`, as plain names."""
    return re.sub(r":(?:attr|class|data|func|meth|mod):<code>(?:~[\w.]*\.)?", "<code>", html)
