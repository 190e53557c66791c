"""A data set's study as a question, for what needs more than a learner's fit."""

from ite.core.question.question import Question
from ite.core.question.words import Labels
from ite.core.registry import registry
from ite.core.study import Feature, Study

Asked = tuple[Question, Study, Labels]


def asked_of(study: Study, question: Question | None) -> Asked:
    """With no `question`, it is the plain one: arms, on a number or a yes/no outcome."""
    if question is None:
        link = "logit" if study.binary else "identity"
        outcomes = (entry.value for entry in registry().entries("outcome"))
        question = Question(
            outcome=next(cls for cls in outcomes if cls.link == link)(),
            treatment=registry().entries("treatment")[0].value(),
            identification=registry().entries("identification")[0].value(),
        )
    plain = tuple(Feature(column=f"x{index}") for index in range(study.x.shape[1]))
    features = study.features if len(study.features) == len(plain) else plain
    return question, study, Labels("t", "y", tuple(map(str, range(study.arms))), None, features)
