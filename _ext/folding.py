"""Fold hints, solutions and long proofs, with a solution's code cells inside it."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx_exercise.nodes import solution_node

logger = logging.getLogger(__name__)

_SUMMARIES = {"hint": "Hint", "solution": "Solution", "proof": "The proof"}


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", _move_code_into_solutions)
    app.connect("doctree-resolved", _fold)
    app.connect("html-page-context", _name_folded_cells_by_their_text)


def _move_code_into_solutions(app: Sphinx, doctree: nodes.document) -> None:
    for cell in list(doctree.findall(nodes.container)):
        if "tag_solution" in cell["classes"]:
            before = cell.previous_sibling()
            if isinstance(before, solution_node):
                cell.parent.remove(cell)
                before.append(cell)
            else:
                message = "A cell tagged 'solution' must directly follow a solution."
                logger.warning(message, location=cell)


def _fold(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Use <details>, which the keyboard, screen readers and find-in-page all know."""
    for node in list(doctree.findall(nodes.Admonition)):
        assert isinstance(node, nodes.Element)
        if node["ids"] == ["proof"]:
            node["ids"] = []  # sphinx-proof gives every proof this same id
        kind = "hint" if isinstance(node, nodes.hint) else _kind(node["classes"])
        if kind and "dropdown" in node["classes"]:
            body = nodes.container(ids=node["ids"], classes=["fold-body"])
            body.extend(
                child for child in node.children if not isinstance(child, nodes.title)
            )
            opening = (
                f'<details class="fold fold-{kind}">'
                f"<summary>{_SUMMARIES[kind]}</summary>"
            )
            node.parent.replace(node, [_html(opening), body, _html("</details>")])


def _name_folded_cells_by_their_text(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    """Drop MyST-NB's label, which hides "Show the code" from voice control."""
    if "body" in context:
        labelled = '<summary aria-label="Toggle hidden content">'
        context["body"] = context["body"].replace(labelled, "<summary>")


def _kind(classes: list[str]) -> str | None:
    return next((kind for kind in _SUMMARIES if kind in classes), None)


def _html(markup: str) -> nodes.raw:
    return nodes.raw("", markup, format="html")
