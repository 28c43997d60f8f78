//! Builders for the schemas of types and `provider` blocks.

use purlin_proto::v1::{self, Nesting, Presence, Primitive, attribute::Shape, r#type::Kind};

#[derive(Clone, Debug)]
pub struct Type(v1::Type);

impl Type {
    /// Any type, decided by the value.
    pub const DYNAMIC: Self = Self(v1::Type { kind: None });
    pub const BOOL: Self = Self::of(Kind::Primitive(Primitive::Bool as i32));
    pub const NUMBER: Self = Self::of(Kind::Primitive(Primitive::Number as i32));
    pub const STRING: Self = Self::of(Kind::Primitive(Primitive::String as i32));

    const fn of(kind: Kind) -> Self {
        Self(v1::Type { kind: Some(kind) })
    }

    pub fn list(element: Type) -> Self {
        Self::of(Kind::List(Box::new(element.0)))
    }

    pub fn set(element: Type) -> Self {
        Self::of(Kind::Set(Box::new(element.0)))
    }

    pub fn map(element: Type) -> Self {
        Self::of(Kind::Map(Box::new(element.0)))
    }

    pub fn object<'a>(attributes: impl IntoIterator<Item = (&'a str, Type)>) -> Self {
        let attributes = attributes.into_iter().map(|(k, v)| (k.to_owned(), v.0));
        Self::of(Kind::Object(v1::ObjectType {
            attributes: attributes.collect(),
        }))
    }
}

#[derive(Clone, Debug)]
pub struct Attribute(v1::Attribute);

impl Attribute {
    /// The user must set it.
    pub fn required(of: Type, description: &str) -> Self {
        Self::new(Presence::Required, of, description)
    }

    /// The user may set it.
    pub fn optional(of: Type, description: &str) -> Self {
        Self::new(Presence::Optional, of, description)
    }

    /// The provider sets it.
    pub fn computed(of: Type, description: &str) -> Self {
        Self::new(Presence::Computed, of, description)
    }

    /// The user may set it, and otherwise the provider does.
    pub fn optional_computed(of: Type, description: &str) -> Self {
        Self::new(Presence::OptionalComputed, of, description)
    }

    fn new(presence: Presence, of: Type, description: &str) -> Self {
        Self(v1::Attribute {
            shape: Some(Shape::Type(of.0)),
            presence: presence.into(),
            description: description.to_owned(),
            ..Default::default()
        })
    }

    /// Never shown in plans.
    pub fn sensitive(mut self) -> Self {
        self.0.sensitive = true;
        self
    }

    /// Sent to the provider and never stored.
    pub fn write_only(mut self) -> Self {
        self.0.write_only = true;
        self
    }

    /// Setting it gives this warning.
    pub fn deprecated(mut self, warning: &str) -> Self {
        self.0.deprecation = warning.to_owned();
        self
    }
}

/// The inputs and attributes of a block.
#[derive(Clone, Debug, Default)]
pub struct Schema(pub(crate) v1::Schema);

impl Schema {
    pub fn new(description: &str) -> Self {
        Self(v1::Schema {
            description: description.to_owned(),
            ..Default::default()
        })
    }

    pub fn attribute(mut self, name: &str, attribute: Attribute) -> Self {
        self.0.attributes.insert(name.to_owned(), attribute.0);
        self
    }

    pub fn block(mut self, name: &str, nesting: Nesting, schema: Schema) -> Self {
        let nested = v1::Nested {
            schema: Some(schema.0),
            nesting: nesting.into(),
            ..Default::default()
        };
        self.0.blocks.insert(name.to_owned(), nested);
        self
    }
}
