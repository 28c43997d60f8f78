//! What a provider says about its types.

use std::collections::{BTreeMap, BTreeSet};

use crate::action::{ActionScope, TypeHook};
use crate::{BlockKind, Marks, Type, Value};

/// The arguments and nested blocks of a block.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    pub attributes: BTreeMap<String, Attribute>,
    pub blocks: BTreeMap<String, Nested>,
    /// Using the block gives a warning with this text.
    pub deprecation: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub shape: Shape,
    pub presence: Presence,
    pub sensitive: bool,
    /// Sent to the provider and never stored.
    pub write_only: bool,
    /// Setting the attribute gives a warning with this text.
    pub deprecation: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Typed(Type),
    /// Objects whose attributes have flags of their own, written with `=`.
    Nested(Nested),
}

/// Who gives an attribute its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    Computed,
    /// The user may, and otherwise the provider does.
    OptionalComputed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Nested {
    pub schema: Schema,
    pub nesting: Nesting,
    pub min_items: u64,
    pub max_items: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// One object, or null.
    Single,
    /// One object, whose attributes are null when the user leaves it out.
    Group,
    List,
    Set,
    Map,
}

/// One resource, data source or task type.
#[derive(Clone, Debug, PartialEq)]
pub struct TypeSchema {
    pub kind: BlockKind,
    pub name: String,
    pub schema: Schema,
    /// Rises when stored attributes change shape.
    pub version: u64,
    pub traits: Traits,
}

/// How the engine drives a resource type. `provider.proto` describes each field, under `Lifecycle`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traits {
    pub read: bool,
    /// For a built-in type: `read` answers, but only when it is given a locator.
    pub read_by_locator: bool,
    /// For a built-in type: its calls wait for nothing, so no two are ever under way at once.
    pub instant: bool,
    pub diff: bool,
    pub precreate: bool,
    pub diff_creates: bool,
    pub diff_deletes: bool,
    pub stable_attributes: BTreeSet<String>,
    pub replace_triggers: BTreeSet<String>,
    pub delete_first: bool,
    pub create_not_repeatable: bool,
    pub has_local_mode: bool,
    pub aliases: BTreeSet<String>,
    pub own_timeouts: bool,
    pub unmarked: bool,
    pub own_ignore_changes: bool,
    pub abandons_failed_work: bool,
    pub read_before_delete: bool,
    pub hooks: Vec<TypeHook>,
    pub diffs_unconfigured: bool,
    pub write_only_needs_version: bool,
    pub tolerates_stale_fields: bool,
    /// Where the schema has dynamic types, if `upgrade` must be told that later.
    pub dynamic_parts: Option<Type>,
    /// For an action type.
    pub action: ActionScope,
    pub natural_key: BTreeSet<String>,
    pub stateless: bool,
    pub read_only: bool,
    pub references: Vec<Reference>,
    pub host: Option<Host>,
}

/// An input that names an object of another type.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub input: String,
    pub target_type: String,
    /// The target's attributes that name it as well as its `id` does.
    pub spellings: BTreeSet<String>,
}

/// The attributes of a type that runs code from a git repository.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub source: String,
    pub git_ref: String,
    pub clone_url: String,
    pub revision: String,
}

impl Traits {
    /// Whether a call can tell an object which address it belongs to.
    pub fn marks_objects(&self) -> bool {
        !(self.unmarked || self.read_only)
    }
}

impl Presence {
    pub fn is_computed(self) -> bool {
        matches!(self, Self::Computed | Self::OptionalComputed)
    }
}

impl Attribute {
    pub fn new(ty: Type, presence: Presence) -> Self {
        Self {
            shape: Shape::Typed(ty),
            presence,
            sensitive: false,
            write_only: false,
            deprecation: None,
        }
    }

    pub fn implied_type(&self) -> Type {
        match &self.shape {
            Shape::Typed(ty) => ty.clone(),
            Shape::Nested(nested) => nested.implied_type(),
        }
    }
}

impl Nested {
    pub fn implied_type(&self) -> Type {
        let object = self.schema.implied_type();
        match self.nesting {
            Nesting::Single | Nesting::Group => object,
            // Elements of differing types fit only a tuple or an object.
            Nesting::List | Nesting::Map if object.has_dynamic() => Type::Dynamic,
            Nesting::List => Type::list(object),
            Nesting::Set => Type::set(object),
            Nesting::Map => Type::map(object),
        }
    }

    /// As [`Schema::without_write_only`], for all the objects.
    pub fn without_write_only(&self, value: &Value) -> Value {
        (self.revise(value, &unless_write_only)).unwrap_or_else(|| value.clone())
    }

    fn revise(&self, value: &Value, change: Change<'_>) -> Option<Value> {
        match self.nesting {
            Nesting::Single | Nesting::Group => self.schema.revise(value, change),
            _ => value.revise_children(|_, item| self.schema.revise(item, change)),
        }
    }
}

/// Gives an attribute another value, or with `None` leaves it.
type Change<'a> = &'a dyn Fn(&Attribute, &Value) -> Option<Value>;

fn unless_write_only(attribute: &Attribute, _: &Value) -> Option<Value> {
    (attribute.write_only).then(|| Value::null(attribute.implied_type()))
}

impl Schema {
    /// A schema of plain attributes.
    pub fn of<'a>(attributes: impl IntoIterator<Item = (&'a str, Type, Presence)>) -> Self {
        Self {
            attributes: attributes
                .into_iter()
                .map(|(name, ty, presence)| (name.to_owned(), Attribute::new(ty, presence)))
                .collect(),
            ..Self::default()
        }
    }

    /// The type of the block's value: an object with every attribute and nested block.
    pub fn implied_type(&self) -> Type {
        let attributes = self.attributes.iter();
        let attributes = attributes.map(|(name, a)| (name.clone(), a.implied_type()));
        let blocks = self.blocks.iter();
        Type::object(attributes.chain(blocks.map(|(name, b)| (name.clone(), b.implied_type()))))
    }

    /// Marks the attributes that the schema calls sensitive, at any depth.
    pub fn mark_sensitive(&self, value: &Value) -> Value {
        self.map_attributes(value, &|attribute, value| {
            let lacks_mark = attribute.sensitive && !value.marks().sensitive;
            lacks_mark.then(|| value.clone().with_marks(Marks::SENSITIVE))
        })
    }

    /// As [`Self::mark_sensitive`], for a row. A null stays plain, as the row has it: it may stand
    /// for a write-only input that was never set.
    pub fn mark_stored(&self, value: &Value) -> Value {
        self.map_attributes(value, &|attribute, value| {
            (attribute.sensitive && !value.is_null())
                .then(|| value.clone().with_marks(Marks::SENSITIVE))
        })
    }

    /// Nulls the attributes that must not be stored, at any depth.
    pub fn without_write_only(&self, value: &Value) -> Value {
        self.map_attributes(value, &unless_write_only)
    }

    /// Nulls the attributes that only the provider may set, at any depth.
    pub fn without_computed(&self, value: &Value) -> Value {
        self.map_attributes(value, &|attribute, _| {
            (attribute.presence == Presence::Computed)
                .then(|| Value::null(attribute.implied_type()))
        })
    }

    /// Whether any attribute is write-only, at any depth.
    pub fn has_write_only(&self) -> bool {
        let holds_one = |attribute: &Attribute| match &attribute.shape {
            Shape::Nested(nested) => attribute.write_only || nested.schema.has_write_only(),
            Shape::Typed(_) => attribute.write_only,
        };
        self.attributes.values().any(holds_one)
            || self
                .blocks
                .values()
                .any(|block| block.schema.has_write_only())
    }

    /// Makes unknown each unset attribute that the provider will fill in, at any depth.
    pub fn with_computed_unknown(&self, inputs: &Value) -> Value {
        self.map_attributes(inputs, &|attribute, value| {
            (attribute.presence.is_computed() && value.is_null())
                .then(|| Value::unknown(attribute.implied_type()).with_marks(value.marks()))
        })
    }

    /// Shares with `object` whatever does not change.
    fn map_attributes(&self, object: &Value, change: Change<'_>) -> Value {
        (self.revise(object, change)).unwrap_or_else(|| object.clone())
    }

    fn revise(&self, object: &Value, change: Change<'_>) -> Option<Value> {
        object.revise_children(|name, value| {
            let Some(attribute) = self.attributes.get(name?) else {
                return self.blocks.get(name?)?.revise(value, change);
            };
            let inside = match &attribute.shape {
                Shape::Typed(_) => None,
                Shape::Nested(nested) => nested.revise(value, change),
            };
            change(attribute, inside.as_ref().unwrap_or(value)).or(inside)
        })
    }
}
