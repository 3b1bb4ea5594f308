"""The meaning of a tree, worked out one number at a time. Arrays are nested lists."""

import math
import operator

from svmdsl.language import tree

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ELEMENTWISE = {"abs": abs, "sqrt": math.sqrt, "exp": math.exp, "log": math.log, "tanh": math.tanh}
REDUCTIONS = {"sum": sum, "mean": lambda v: sum(v) / len(v), "min": min, "max": max}


def each(function, *values):
    lengths = {len(value) for value in values if isinstance(value, list)}
    if not lengths:
        return function(*values)
    (length,) = lengths
    return [
        each(function, *(v[at] if isinstance(v, list) else v for v in values))
        for at in range(length)
    ]


def entries(value):
    return [e for part in value for e in entries(part)] if isinstance(value, list) else [value]


def contract(left, right):
    if isinstance(left[0], list):
        return [contract(row, right) for row in left]
    parts = [each(operator.mul, a, b) for a, b in zip(left, right, strict=True)]
    return each(lambda *terms: sum(terms), *parts)


def pick(value, indices):
    if not indices:
        return value
    if indices[0] is None:
        return [pick(part, indices[1:]) for part in value]
    assert 1 <= indices[0] <= len(value)
    return pick(value[int(indices[0]) - 1], indices[1:])


def norm(values, order=2):
    sizes = [abs(value) for value in entries(values)]
    return max(sizes) if order == math.inf else sum(s**order for s in sizes) ** (1 / order)


class Plain:
    """`names` holds the data, the unknowns' values and the lengths of the axes."""

    def __init__(self, program, names):
        self.names = dict(names)
        self.functions = {function.name: function for function in program.all(tree.Function)}
        for let in program.all(tree.Let):
            self.names[let.name] = self.value(let.value, {})

    def value(self, node, local):
        def of(part):
            return self.value(part, local)

        match node:
            case tree.Number(number):
                return number
            case tree.Name(name):
                return local[name] if name in local else self.names[name]
            case tree.Negate(operand):
                return each(operator.neg, of(operand))
            case tree.Binary("@", left, right):
                return contract(of(left), of(right))
            case tree.Binary(sign, left, right) | tree.Compare(sign, left, right):
                return each(OPERATORS[sign], of(left), of(right))
            case tree.Transpose(operand):
                return [list(column) for column in zip(*of(operand), strict=True)]
            case tree.Index(base, indices):
                return pick(of(base), [index and of(index) for index in indices])
            case tree.Call("norm", arguments):
                return norm(*map(of, arguments))
            case tree.Call(name, (argument,)) if name in REDUCTIONS:
                return REDUCTIONS[name](entries(of(argument)))
            case tree.Call(name, arguments):
                return each({**REDUCTIONS, **ELEMENTWISE}[name], *map(of, arguments))
            case tree.Apply(name, arguments):
                function = self.functions[name]
                names = [parameter.name for parameter in function.parameters]
                return self.value(function.body, dict(zip(names, map(of, arguments), strict=True)))
            case tree.Not(operand):
                return each(operator.not_, of(operand))
            case tree.Logical(word, left, right):
                first = of(left)
                if isinstance(first, list):
                    return each(operator.or_ if word == "or" else operator.and_, first, of(right))
                return first if first == (word == "or") else of(right)
            case tree.Conditional(then, condition, otherwise):
                test = of(condition)
                if isinstance(test, list):
                    return each(lambda c, a, b: a if c else b, test, of(then), of(otherwise))
                return self.filled(node.axes, of(then if test else otherwise))
            case tree.Reduce(name, body, loops, condition):
                parts = [self.value(body, at) for at in self.steps(loops, condition, local)]
                if not parts:
                    assert name == "sum"
                    return self.filled(node.axes, 0.0)
                return each(lambda *values: REDUCTIONS[name](values), *parts)
            case tree.Comprehension(body, loops):
                return self.listed(body, loops, local)
            case tree.ListOf(items):
                return [of(item) for item in items]
        raise AssertionError(node)

    def filled(self, axes, value):
        if isinstance(value, list):
            return value
        for axis in reversed(axes):
            value = [value] * self.names.get(axis, axis)
        return value

    def listed(self, body, loops, local):
        if not loops:
            return self.value(body, local)
        return [self.listed(body, loops[1:], at) for at in self.steps(loops[:1], None, local)]

    def steps(self, loops, condition, local):
        """The indices of each pass through the loops that the filter keeps."""
        if not loops:
            return [local] if condition is None or self.value(condition, local) else []
        over = loops[0].over
        if isinstance(over, str):
            first, last = 1, self.names[over]
        else:
            first, last = self.value(over.first, local), self.value(over.last, local)
        return [
            step
            for index in range(int(first), int(last) + 1)
            for step in self.steps(loops[1:], condition, {**local, loops[0].name: index})
        ]

    def rows(self, constraint):
        """By how much each row holds."""
        (sign,) = constraint.operators
        small, large = constraint.sides if sign == "<=" else reversed(constraint.sides)
        return entries(
            [
                each(operator.sub, self.value(large, at), self.value(small, at))
                for at in self.steps(constraint.loops, constraint.condition, {})
            ]
        )
