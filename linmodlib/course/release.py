"""Write the notebooks that students get. This needs no nbgrader."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from linmodlib.course import storage
from linmodlib.course.errors import CourseError
from linmodlib.course.folder import PUBLIC, Course
from linmodlib.course.roster import name_key
from linmodlib.course.source import SEED_LINE, Assignment, Cell, read_assignments

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def write_public_notebooks(coursework: Path, out: Path) -> list[Path]:
    """Write each assignment to `out` with the public data, and touch nothing else."""
    return _write(
        {
            out / f"{assignment.name}.ipynb": student_notebook(assignment, 0, PUBLIC)
            for assignment in read_assignments(coursework)
        }
    )


def release(
    course: Course,
    assignments: Sequence[Assignment],
    out: Path,
    students: Sequence[str] = (),
) -> list[Path]:
    """Write the notebooks: one set for the class, or a folder for each student."""
    if out.resolve() == course.root or out.resolve().is_relative_to(course.coursework):
        raise CourseError(f"{out} holds the solutions. Release into a new folder.")
    rosters, notebooks = course.rosters(), {}
    for assignment in assignments:
        name, file = assignment.name, f"{assignment.name}.ipynb"
        if not students:
            seed = course.seed(name)
            notebooks[out / file] = student_notebook(assignment, seed, course.id)
        elif not any(SEED_LINE.search(c.text) for c in assignment.with_role("given")):
            raise CourseError(f"{name} has no line `SEED = 0`, so it cannot vary.")
        for student in students:
            roster = rosters.setdefault(name, {})
            seed = roster.setdefault(name_key(student), course.seed(name, student))
            notebooks[out / student / file] = student_notebook(
                assignment, seed, course.id
            )
    paths = _write(notebooks)
    if students:
        course.save_rosters(rosters)
    return paths


def student_notebook(assignment: Assignment, seed: int, origin: str) -> dict[str, Any]:
    """Build the notebook afresh, so that no output or metadata of the source leaks."""
    cells = []
    for cell in assignment.with_role("given", "answer", "check", "test"):
        released = {
            "cell_type": cell.cell_type,
            "id": cell.id[:64],
            "metadata": {
                "deletable": False,
                "editable": cell.role == "answer",
                "nbgrader": nbgrader_metadata(cell),
            },
            "source": cell.for_student(seed).splitlines(keepends=True),
        }
        if cell.cell_type == "code":
            released |= {"execution_count": None, "outputs": []}  # type: ignore[dict-item]
        cells.append(released)
    about = {
        "format": storage.FORMAT,
        "assignment": assignment.name,
        "course": origin,
        "cells": [cell.id for cell in assignment.with_role("answer", "check")],
        "untouched": storage.digest(cells),
    }
    return {
        "cells": cells,
        "metadata": {"kernelspec": KERNEL, "linmodlib": about},
        "nbformat": 4,
        "nbformat_minor": 5,
    }


def nbgrader_metadata(cell: Cell) -> dict[str, Any]:
    return {
        "schema_version": 3,
        "grade_id": cell.id,
        "grade": cell.marks > 0,
        "solution": cell.role == "answer",
        "locked": cell.role != "answer",
        "task": False,
        **({"points": cell.marks} if cell.marks else {}),
    }


def _write(notebooks: dict[Path, dict[str, Any]]) -> list[Path]:
    for path in notebooks:
        if path.exists() and not _is_untouched_release(path):
            raise CourseError(
                f"{path} holds somebody's work. Move it, or release into a new folder."
            )
    for path, notebook in notebooks.items():
        storage.write_whole(path, json.dumps(notebook, indent=1, ensure_ascii=False))
    return list(notebooks)


def _is_untouched_release(path: Path) -> bool:
    try:
        notebook = json.loads(path.read_bytes())
        stamp = notebook["metadata"]["linmodlib"]["untouched"]
        return bool(stamp == storage.digest(notebook["cells"]))
    except ValueError, KeyError, TypeError:
        return False
