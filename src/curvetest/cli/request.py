"""What one run of the command was asked to do."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import curvetest
from curvetest.cli.options import Option
from curvetest.cli.questions import Question
from curvetest.errors import InputError

_IMPLIED = {"stack": ("x", "y"), "wide": ("x", "y", "group"), "samples": ("y",), "categorical": ("covariates",)}


@dataclass(frozen=True)
class Request:
    """`given` holds only the options that were typed, so that the defaults are the library's."""

    question: Question
    source: str
    given: Mapping[Option, Any]
    command_line: str = ""

    def get(self, name: str, default: Any = None) -> Any:
        return next((value for option, value in self.given.items() if option.name == name), default)

    @property
    def test_options(self) -> dict[Option, Any]:
        """The options that go to the library, columns included."""
        return {option: value for option, value in self.given.items() if option in self.question.test_options}

    def refuse(self, options: Iterable[Option], why: str) -> None:
        """Raise if any of these options was given."""
        for option in options:
            if option in self.given:
                raise InputError(f"{option.flag} {why}")

    def refuse_several(self, mode: str) -> None:
        """Raise if an option that can join several columns of a table was given more than once."""
        several = [option for option, value in self.given.items() if option.several and not isinstance(value, str)]
        self.refuse(several, f"may be given only once with {mode}")

    def test(self) -> Callable[..., Any]:
        """The library's function, once it is known to take the options given and to lack none."""
        method = self.get("method", "default")
        home = curvetest if method == "default" else curvetest.published
        test: Callable[..., Any] = getattr(home, self.question.methods.get(method, self.question.name))
        parameters = inspect.signature(test).parameters
        if refused := [option.flag for option in self.test_options if option.name not in parameters]:
            taker = "the default method" if method == "default" else f"--method {method}"
            raise InputError(f"{taker} of {self.question.command} does not take {' or '.join(refused)}")
        implied = {name for option, names in _IMPLIED.items() if self.get(option) for name in names}
        if not isinstance(y := self.get("y", ""), str) or ":" in y:  # its columns may be the groups
            implied.add("group")
        required = {name for name, parameter in parameters.items() if parameter.default is parameter.empty} - implied
        options = self.question.test_options
        if lacking := [option.flag for option in options if option.name in required and option not in self.given]:
            example = f"curvetest {self.question.command} {self.question.example}"
            raise InputError(f"{self.question.command} needs {' and '.join(lacking)}, as in: {example}")
        return test
