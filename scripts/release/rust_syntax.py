"""From the types in rustdoc's JSON back to Rust, as code outside the workspace would spell them."""

from typing import Any

Json = dict[str, Any]

STANDARD_CRATES = ("core", "alloc", "std")
# Where other crates' items are public. rustdoc gives only the private module that defines each.
FOREIGN = {
    "Debug": "std::fmt::Debug",
    "Deserialize": "serde::Deserialize",
    "DeserializeOwned": "serde::de::DeserializeOwned",
    "Device": "rlburn_models::Device",
    "Int": "rlburn_models::burn::tensor::Int",
    "Map": "serde_json::Map",
    "Module": "rlburn_models::burn::module::Module",
    "ModuleDisplay": "rlburn_models::burn::module::ModuleDisplay",
    "Param": "rlburn_models::burn::module::Param",
    "Pod": "bytemuck::Pod",
    "Serialize": "serde::Serialize",
    "Tensor": "rlburn_models::Tensor",
    "Value": "serde_json::Value",
    "Xoshiro256PlusPlus": "rlburn_core::Rng",
}
PRELUDE = """AsRef Box Clone Copy Default Drop Eq ExactSizeIterator Fn FnMut FnOnce From Into IntoIterator Iterator
    Option PartialEq PartialOrd Send Sized String Sync Vec""".split()


class Unnameable(Exception):
    """A type that no program can spell, so none can depend on its name."""


def variant(tagged: Json | str) -> tuple[str, Any]:
    """The name and the content of one of rustdoc's enums."""
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


def angled(arguments: list[str]) -> str:
    return f"<{', '.join(arguments)}>" if arguments else ""


class Syntax:
    """Spells the types of one crate. `exported` has the public path of each item, by its crate and name."""

    def __init__(self, crate: Json, exported: dict[tuple[str, str], str]) -> None:
        self.paths = crate["paths"]
        self.exported = exported
        # What `Self` is written as, and the trait that its associated types belong to.
        self.self_type = "Self"
        self.self_trait: str | None = None
        self.associated: dict[str, str] = {}

    def name(self, path: Json) -> str:
        segments = self.paths[str(path["id"])]["path"]
        crate, name = segments[0], segments[-1]
        if crate in STANDARD_CRATES:
            return name if name in PRELUDE else f"std::{segments[1]}::{name}"
        public = self.exported.get((crate, name)) if crate.startswith("rlburn") else FOREIGN.get(name)
        if public is None:
            raise Unnameable("::".join(segments))
        return public

    def path(self, path: Json) -> str:
        kind, arguments = variant(path["args"] or {"angle_bracketed": {"args": [], "constraints": []}})
        if kind == "parenthesized":
            output = f" -> {self.type(arguments['output'])}" if arguments["output"] else ""
            return f"{self.name(path)}({', '.join(map(self.type, arguments['inputs']))}){output}"
        constraints = [
            f"{each['name']} = {self.type(each['binding']['equality']['type'])}" for each in arguments["constraints"]
        ]
        return self.name(path) + angled([*map(self.argument, arguments["args"]), *constraints])

    def argument(self, argument: Json) -> str:
        kind, value = variant(argument)
        return self.type(value) if kind == "type" else value["expr"] if kind == "const" else value

    def type(self, type_: Json) -> str:
        match variant(type_):
            case "generic", "Self":
                return self.self_type
            case ("generic", name) | ("primitive", name):
                return "!" if name == "never" else str(name)
            case "resolved_path", path:
                return self.path(path)
            case "tuple", members:
                return f"({''.join(self.type(member) + ', ' for member in members).rstrip()})"
            case "slice", item:
                return f"[{self.type(item)}]"
            case "array", array:
                return f"[{self.type(array['type'])}; {array['len']}]"
            case "borrowed_ref", reference:
                words = [reference["lifetime"], reference["is_mutable"] and "mut", self.type(reference["type"])]
                return "&" + " ".join(word for word in words if word)
            case "impl_trait", bounds:
                return f"(impl {self.bounds(bounds)})"
            case "dyn_trait", dyn:
                bounds = [self.path(each["trait"]) for each in dyn["traits"]] + [dyn["lifetime"]]
                return f"(dyn {' + '.join(bound for bound in bounds if bound)})"
            case "qualified_path", member:
                return self.associated_type(member)
        raise NotImplementedError(type_)

    def associated_type(self, member: Json) -> str:
        name, owner = member["name"], self.type(member["self_type"])
        if member["self_type"] != {"generic": "Self"}:
            return f"{owner}::{name}"
        if name in self.associated:
            return self.associated[name]
        return f"<{owner} as {self.self_trait}>::{name}" if self.self_trait else f"Self::{name}"

    def bounds(self, bounds: list[Json]) -> str:
        def spell(bound: Json) -> str:
            kind, value = variant(bound)
            if kind == "outlives":
                return str(value)
            return ("?" if value["modifier"] == "maybe" else "") + self.path(value["trait"])

        return " + ".join(map(spell, bounds))

    def parameters(self, generics: Json) -> list[str]:
        """The declarations of the generic parameters. An `impl Trait` argument is left where it stands."""
        declarations = []
        for parameter in generics["params"]:
            name, (kind, details) = parameter["name"], variant(parameter["kind"])
            if kind == "const":
                declarations.append(f"const {name}: {self.type(details['type'])}")
            elif kind == "lifetime" or not details["is_synthetic"]:
                bounds = self.bounds(details.get("bounds", []))
                declarations.append(f"{name}: {bounds}" if bounds else name)
        return declarations

    def predicates(self, generics: Json) -> list[str]:
        bounds = [each["bound_predicate"] for each in generics["where_predicates"]]
        return [f"{self.type(each['type'])}: {self.bounds(each['bounds'])}" for each in bounds]
