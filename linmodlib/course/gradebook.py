"""Keep results where nbgrader keeps them, so that its marking pages work on them."""

import os
import re
import sysconfig
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode, v4
from nbgrader.api import Gradebook
from nbgrader.preprocessors import SaveAutoGrades, SaveCells
from nbgrader.utils import compute_checksum

from linmodlib.course import storage
from linmodlib.course.errors import CourseError
from linmodlib.course.execution import Run
from linmodlib.course.folder import Course
from linmodlib.course.inert import inert_markdown
from linmodlib.course.release import KERNEL, nbgrader_metadata
from linmodlib.course.roster import name_key
from linmodlib.course.source import Assignment, Cell
from linmodlib.course.submission import Entry

_CONFIG = """\
from pathlib import Path

c = get_config()
c.CourseDirectory.root = str(Path(__file__).resolve().parent)
# Formgrader's Autograde button would run students' code outside the sandbox.
c.Execute.enabled = False
"""


@dataclass(frozen=True)
class Mark:
    """A question's mark. `score` is None until a person has marked it."""

    score: float | None
    comment: str = ""
    outdated: bool = False


def student_id(student: str) -> str:
    """Return an id that is safe in nbgrader's paths, addresses and pages."""
    key = name_key(student)
    letters = unicodedata.normalize("NFKD", key).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:60]
    return slug if slug == key else f"{slug}_{storage.digest(key)[:8]}"


def graded_notebook(
    assignment: Assignment, entries: Sequence[Entry], run: Run
) -> NotebookNode:
    """Lay a run out as the notebook that nbgrader scores and shows to the marker."""
    sources = {cell.id: cell for cell in assignment.with_role("answer", "test")}
    given = {cell.id for cell in assignment.with_role("given")}
    cells = []
    for at, entry in enumerate(entries):
        cell = _new_cell(entry.cell_type, entry.text)
        source = sources.get(entry.id)
        if source and source.role == "test":
            cell.outputs = _partial_credit(source, run.outcomes[source.id])
        elif entry.cell_type == "code":
            cell.outputs = run.outputs[at]
        elif entry.id not in given:
            cell.source, cell.attachments = inert_markdown(
                entry.text, entry.attachments
            )
        if source:
            cell.metadata.nbgrader = _labelled(source).metadata.nbgrader
        cells.append(cell)
        if source and source.by_hand:
            cells.append(_mark_scheme(source))
    notebook = v4.new_notebook(metadata={"kernelspec": KERNEL})
    notebook.cells = cells
    return notebook


class Records:
    """The course's nbgrader directory. Use it from one thread."""

    def __init__(self, course: Course) -> None:
        # nbgrader runs `alembic`, which is off the PATH of an unactivated environment.
        scripts = sysconfig.get_path("scripts")
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), scripts])
        course.save_rosters(course.rosters())
        self.root = course.gradebook
        self._url = f"sqlite:///{self.root / 'gradebook.db'}"
        if not (config := self.root / "nbgrader_config.py").exists():
            storage.write_whole(config, _CONFIG)

    def register(self, assignment: Assignment) -> None:
        """Enter the assignment's questions, or bring their marks up to date."""
        name = assignment.name
        cells = [_labelled(cell) for cell in assignment.with_role("answer", "test")]
        with Gradebook(self._url) as book:
            for known in book.update_or_create_assignment(name).notebooks:
                before = _layout(known.source_cells, known.grade_cells)
                after = {c.id for c in assignment.with_role("answer", "test")}
                if before != (after, {cell.id for cell in assignment.questions}):
                    _forget(book, name)
        (self.root / "source" / name).mkdir(parents=True, exist_ok=True)
        notebook = v4.new_notebook(metadata={"kernelspec": KERNEL})
        notebook.cells = cells
        SaveCells().preprocess(notebook, self._resources(name))

    def stored(self, assignment: Assignment, student: str) -> NotebookNode | None:
        """Return the notebook from the last time that this student was graded."""
        try:
            text = self._path(assignment, student).read_text(encoding="utf-8")
            return v4.reads(text)
        except OSError, ValueError:
            return None

    def save(
        self, assignment: Assignment, student: str, notebook: NotebookNode
    ) -> dict[str, Mark]:
        """Have nbgrader score the notebook, and return the marks by cell id.

        A mark given by hand is kept. If the work has changed since, it is flagged.
        """
        name, who = assignment.name, student_id(student)
        before, after = _work(self.stored(assignment, student)), _work(notebook)
        with Gradebook(self._url) as book:
            book.update_or_create_student(who)
            with book.db.no_autoflush:  # or SQLAlchemy warns of half-built rows
                book.update_or_create_submission(name, who)
            grades = book.find_submission_notebook(name, name, who).grades
            flagged = {grade.name for grade in grades if grade.needs_manual_grade}
        SaveAutoGrades().preprocess(notebook, self._resources(name, who))
        with Gradebook(self._url) as book:
            submitted = book.find_submission_notebook(name, name, who)
            for grade in submitted.grades:
                if grade.manual_score is not None:
                    changed = before.get(grade.name) != after[grade.name]
                    grade.needs_manual_grade = changed or grade.name in flagged
            book.db.commit()
            marks = _marks(submitted)
        storage.write_whole(self._path(assignment, student), nbformat.writes(notebook))
        return marks

    def _path(self, assignment: Assignment, student: str) -> Path:
        folder = self.root / "autograded" / student_id(student) / assignment.name
        return folder / f"{assignment.name}.ipynb"

    def _resources(self, name: str, student: str = "") -> Any:
        names = {"notebook": name, "assignment": name, "student": student}
        return {"nbgrader": {**names, "db_url": self._url}}


def _new_cell(cell_type: str, text: str) -> NotebookNode:
    return (v4.new_code_cell if cell_type == "code" else v4.new_markdown_cell)(text)


def _labelled(source: Cell) -> NotebookNode:
    """Return the released cell, with the checksum that tells nbgrader it is blank."""
    cell = _new_cell(source.cell_type, source.for_student(0))
    cell.metadata.nbgrader = nbformat.from_dict(nbgrader_metadata(source))
    cell.metadata.nbgrader.cell_type = source.cell_type
    cell.metadata.nbgrader.checksum = compute_checksum(cell)
    return cell


def _mark_scheme(source: Cell) -> NotebookNode:
    text = source.text.partition("\n")[2].strip()
    if source.cell_type == "code":
        text = f"```python\n{text}\n```"
    return v4.new_markdown_cell(
        f"**Model answer, for the marker only**\n\n{text}\n\n---",
        metadata={"mark_scheme": True},
    )


def _partial_credit(test: Cell, outcomes: list[str | None]) -> list[NotebookNode]:
    """Return a report for the marker, then the number that nbgrader reads."""
    pairs = list(zip(test.parts, outcomes, strict=True))
    report = "".join(f"{part.label}: {why or 'passed'}\n" for part, why in pairs)
    earned = sum(part.marks for part, why in pairs if why is None)
    return [
        v4.new_output("stream", text=report),
        v4.new_output("execute_result", {"text/plain": repr(float(earned))}),
    ]


def _layout(*groups: Any) -> tuple[set[str], ...]:
    return tuple({cell.name for cell in group} for group in groups)


def _forget(book: Gradebook, name: str) -> None:
    """Drop an assignment whose questions changed, unless a person's work is in it."""
    for submitted in book.notebook_submissions(name, name):
        by_hand = [grade.manual_score for grade in submitted.grades]
        by_hand += [grade.extra_credit for grade in submitted.grades]
        by_hand += [comment.manual_comment or None for comment in submitted.comments]
        if any(item is not None for item in by_hand):
            raise CourseError(
                f"Questions were added to {name}, removed or renamed after marking by "
                "hand began, and regrading would lose those marks. Undo that edit."
            )
    book.remove_assignment(name)
    book.add_assignment(name)


def _work(notebook: NotebookNode | None) -> dict[str, Any]:
    """Return what each mark was given for: an answer's text, or a test's score."""
    work = {}
    for cell in notebook.cells if notebook else []:
        if labels := cell.metadata.get("nbgrader"):
            answer = (cell.source, cell.get("attachments"))
            work[labels.grade_id] = answer if labels.solution else cell.outputs[-1].data
    return work


def _marks(submitted: Any) -> dict[str, Mark]:
    marks = {}
    for grade in submitted.grades:
        waiting = grade.auto_score is None and grade.manual_score is None
        outdated = grade.manual_score is not None and grade.needs_manual_grade
        marks[grade.name] = Mark(None if waiting else grade.score, outdated=outdated)
    for comment in submitted.comments:
        mark = marks.get(comment.name, Mark(0.0))
        marks[comment.name] = replace(mark, comment=comment.comment or "")
    return marks
