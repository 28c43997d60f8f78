//! The named parts of an object or a map.

use std::iter::Map;
use std::slice;
use std::sync::Arc;

use smol_str::SmolStr;
use unicode_normalization::UnicodeNormalization;

use super::{Value, is_normal};

/// Short names are held inline, and long ones shared.
pub type FieldName = SmolStr;
type Field = (FieldName, Value);

/// Sorted by name, in one allocation. A run holds a dozen objects for each resource, and a tree
/// would take a kilobyte for even the smallest.
#[derive(Clone, Default)]
pub struct Fields(Arc<[Field]>);

impl Fields {
    /// Up to this many, trying each name is quicker than bisecting, since most differ in length.
    const FEW: usize = 12;

    pub fn get(&self, name: &str) -> Option<&Value> {
        let at = match self.len() {
            ..=Self::FEW => self.keys().position(|own| own == name)?,
            _ => (self.0.binary_search_by(|(own, _)| own.as_str().cmp(name))).ok()?,
        };
        Some(&self.0[at].1)
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.0.iter().map(|(name, value)| (name, value))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &FieldName> + Clone {
        self.0.iter().map(|(name, _)| name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.keys().map(FieldName::as_str)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + Clone {
        self.0.iter().map(|(_, value)| value)
    }

    /// Copies, from which to build other fields.
    pub fn owned(&self) -> impl Iterator<Item = Field> {
        self.0.iter().cloned()
    }

    /// The same names, with the values that `change` gives.
    pub(super) fn map_values(&self, mut change: impl FnMut(&Value) -> Value) -> Self {
        let changed = |(name, value): &Field| (name.clone(), change(value));
        Self(self.0.iter().map(changed).collect())
    }

    /// The fields of both. `join` makes one value of each of `top`'s, and of any that it covers.
    pub(crate) fn under(&self, top: &Self, join: impl Fn(Option<&Value>, &Value) -> Value) -> Self {
        let mut merged = Vec::with_capacity(self.len() + top.len());
        let mut below = self.0.iter().peekable();
        for (name, value) in top {
            merged.extend(std::iter::from_fn(|| below.next_if(|(own, _)| own < name)).cloned());
            let covered = below.next_if(|(own, _)| own == name);
            merged.push((name.clone(), join(covered.map(|(_, old)| old), value)));
        }
        merged.extend(below.cloned());
        Self(merged.into())
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

/// Names are normalised to NFC. Of two fields with one name, the later stays.
impl<N: Into<FieldName>> FromIterator<(N, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(fields: I) -> Self {
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value));
        Self::canonical(fields.collect())
    }
}

impl Fields {
    fn canonical(mut fields: Vec<Field>) -> Self {
        for (name, _) in fields.iter_mut().filter(|(name, _)| !is_normal(name)) {
            *name = name.nfc().collect();
        }
        if !fields.is_sorted_by(|(a, _), (b, _)| a < b) {
            // The sort is stable, and `dedup` keeps the first.
            fields.reverse();
            fields.sort_by(|(a, _), (b, _)| a.cmp(b));
            fields.dedup_by(|(a, _), (b, _)| a == b);
        }
        Self(fields.into())
    }
}

impl<'a> IntoIterator for &'a Fields {
    type Item = (&'a FieldName, &'a Value);
    type IntoIter = Map<slice::Iter<'a, Field>, fn(&'a Field) -> Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pairs() -> impl Strategy<Value = Vec<(String, i64)>> {
        prop::collection::vec(("[a-d]{0,2}|x{30}[ab]", any::<i64>()), 0..40)
    }

    fn of(pairs: &[(String, i64)]) -> Fields {
        (pairs.iter().map(|(name, n)| (name, Value::from(*n)))).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn fields_agree_with_a_tree(below in pairs(), top in pairs()) {
            let all = [&below[..], &top].concat();
            let tree = BTreeMap::from_iter(all.iter().map(|(name, n)| (&**name, Value::from(*n))));
            for fields in [of(&all), of(&below).under(&of(&top), |_, value| value.clone())] {
                let listed = fields.iter().map(|(name, value)| (name.as_str(), value));
                prop_assert!(listed.eq(tree.iter().map(|(name, value)| (*name, value))));
                for name in tree.keys().chain(&["absent", "a", ""]) {
                    prop_assert_eq!(fields.get(name), tree.get(name));
                }
            }
        }
    }

    #[test]
    fn two_spellings_of_a_name_are_one_field() {
        let fields = of(&[("\u{e9}".to_owned(), 1), ("e\u{301}".to_owned(), 2)]);
        assert_eq!(
            Vec::from_iter(fields.owned()),
            [("\u{e9}".into(), 2.into())]
        );
    }
}
