//! The configuration under edit: its HCL, and what it means, worked out without the core.

use std::collections::BTreeSet;
use std::fmt::Write;

use purlin_model::{Address, BlockKind, InstanceKey, ResourceAddress};

use crate::case::{Edit, Shape, Slot, Use, Via};
use crate::support::kind::Kind;

/// The `v` of a resource that reuses a vacated address.
pub const NEWCOMER: &str = "newcomer";

#[derive(Clone, Debug)]
pub struct Stack {
    pub blocks: Vec<Block>,
    pub asks: bool,
    /// Every dependency that there has ever been, as (user, used).
    past_edges: BTreeSet<(Slot, Slot)>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub kind: Kind,
    pub declared: bool,
    pub value: u8,
    pub trigger: u8,
    pub retain: bool,
    pub create_before_destroy: bool,
    /// Was renamed without a `moved` block, so its dependents' records may name another address.
    pub renamed_silently: bool,
    shape: Shape,
    uses: Vec<Use>,
    object_name: u32,
    fresh_names: u32,
    /// The block is called by its slot's letter and this number.
    renames: u8,
    /// `moved` blocks lead from this number to `renames`.
    moved_since: u8,
    reused_address: Option<u8>,
}

/// One declared resource instance.
#[derive(Clone, Debug)]
pub struct Instance {
    pub address: Address,
    pub slot: Slot,
    /// The input `name`, for a named type.
    pub name: Option<String>,
    pub is_newcomer: bool,
}

pub fn slot_of(address: &Address) -> Slot {
    (address.resource.name.as_bytes()[0] - b'a').into()
}

pub fn letter(slot: Slot) -> char {
    (b'a' + slot as u8).into()
}

impl Stack {
    pub fn new(kinds: &[Kind], asks: bool) -> Self {
        let block = |&kind| Block {
            kind,
            ..Block::default()
        };
        Self {
            blocks: kinds.iter().map(block).collect(),
            asks,
            past_edges: BTreeSet::new(),
        }
    }

    /// Makes the edit, unless it would leave a configuration that no engine could apply.
    pub fn edit(&mut self, slot: Slot, edit: Edit) {
        let before = self.blocks[slot].clone();
        self.blocks[slot].edit(slot, edit);
        let stuck = |slot| {
            let no_placeholder = |to: Slot| !self.blocks[to].kind.pre;
            let counts_on = self.uses(slot).filter(|u| u.via == Via::Count);
            counts_on
                .map(|u| u.target)
                .any(|to| self.needs(to).contains(&slot))
                || reach(slot, self.edges(), no_placeholder).contains(&slot)
        };
        if (0..self.blocks.len()).any(stuck) {
            self.blocks[slot] = before;
        }
        self.past_edges.extend(self.edges());
    }

    /// The uses that are in force.
    pub fn uses(&self, slot: Slot) -> impl Iterator<Item = Use> {
        let block = &self.blocks[slot];
        let uses = block
            .uses
            .iter()
            .filter(|u| block.declared && self.blocks[u.target].declared);
        uses.map(|&u| match (u.via, block.shape) {
            (Via::Binding, Shape::Single) | (Via::Count, Shape::Count(_)) => u,
            (Via::Binding | Via::Count, _) => Use {
                via: Via::Input,
                ..u
            },
            _ => u,
        })
    }

    fn edges(&self) -> Vec<(Slot, Slot)> {
        let from = |slot| self.uses(slot).map(move |u| (slot, u.target));
        (0..self.blocks.len()).flat_map(from).collect()
    }

    /// The slot and all that it depends on.
    pub fn needs(&self, slot: Slot) -> BTreeSet<Slot> {
        let mut needed = reach(slot, self.edges(), |_| true);
        needed.insert(slot);
        needed
    }

    pub fn is_in_cycle(&self, slot: Slot) -> bool {
        reach(slot, self.edges(), |_| true).contains(&slot)
    }

    /// Whether stored dependencies, old and new together, could lead from one slot to the other.
    pub fn ever_led(&self, from: Slot, to: Slot) -> bool {
        let edges = self.past_edges.iter().copied().collect();
        reach(from, edges, |_| true).contains(&to)
    }

    fn address(&self, slot: Slot, number: u8) -> ResourceAddress {
        let type_name = self.blocks[slot].kind.type_name();
        let name = format!("{}{number}", letter(slot));
        ResourceAddress::new(BlockKind::Resource, &type_name, &name)
    }

    pub fn block_address(&self, slot: Slot) -> ResourceAddress {
        self.address(slot, self.blocks[slot].renames)
    }

    pub fn instances(&self) -> Vec<Instance> {
        let mut instances = Vec::new();
        for (slot, block) in self.blocks.iter().enumerate().filter(|(_, b)| b.declared) {
            let keys: Vec<_> = match block.shape {
                Shape::Single => vec![(None, "0".to_owned())],
                Shape::Count(count) => (0..count.into())
                    .map(|index| (Some(InstanceKey::Index(index)), index.to_string()))
                    .collect(),
                Shape::ForEach(keys) => (keys.iter())
                    .map(|&key| (Some(InstanceKey::Key(key.into())), key.to_owned()))
                    .collect(),
            };
            instances.extend(keys.into_iter().map(|(key, suffix)| Instance {
                address: self.block_address(slot).instance(key),
                slot,
                name: block.kind.named.then(|| block.name(slot, &suffix)),
                is_newcomer: false,
            }));
            instances.extend(block.reused_address.map(|number| Instance {
                address: self.address(slot, number).instance(None),
                slot,
                name: None,
                is_newcomer: true,
            }));
        }
        instances
    }

    pub fn hcl(&self) -> String {
        let mut hcl = "locals {}\n".to_owned();
        if self.asks {
            hcl += "purlin {\non_gone = \"ask\"\non_orphan = \"ask\"\n}\n";
        }
        for slot in (0..self.blocks.len()).filter(|&slot| self.blocks[slot].declared) {
            self.write_block(&mut hcl, slot).unwrap();
        }
        hcl
    }

    fn write_block(&self, out: &mut String, slot: Slot) -> std::fmt::Result {
        let (block, address) = (&self.blocks[slot], self.block_address(slot));
        let via = |via| self.uses(slot).filter(move |u| u.via == via);
        let template = |way| via(way).map(|u| self.interpolation(u)).collect::<String>();
        writeln!(
            out,
            "resource {:?} {:?} {{",
            address.type_name, address.name
        )?;
        let (repetition, suffix) = match (block.shape, template(Via::Count)) {
            (Shape::Single, _) => (None, "0"),
            (Shape::Count(count), known) if known.is_empty() => {
                (Some(format!("count = {count}")), "${count.index}")
            }
            (Shape::Count(count), late) => (
                Some(format!("count = length(\"{late}\") == 999 ? 3 : {count}")),
                "${count.index}",
            ),
            (Shape::ForEach(keys), _) => {
                (Some(format!("for_each = toset({keys:?})")), "${each.key}")
            }
        };
        let waits: Vec<_> =
            (via(Via::DependsOn).map(|u| self.block_address(u.target).to_string())).collect();
        let lines = [
            repetition,
            (block.kind.named).then(|| format!("name = \"{}\"", block.name(slot, suffix))),
            Some(format!("v = \"{}\"", block.value)),
            Some(format!(
                "k = \"{}{}\"",
                block.trigger,
                template(Via::Trigger)
            )),
            via(Via::Input)
                .next()
                .map(|_| format!("ref = \"{}\"", template(Via::Input))),
            (!waits.is_empty()).then(|| format!("depends_on = [{}]", waits.join(", "))),
            (block.retain || block.create_before_destroy).then(|| {
                format!(
                    "lifecycle {{\n    retain = {}\n    create_before_destroy = {}\n  }}",
                    block.retain, block.create_before_destroy
                )
            }),
        ];
        (lines.into_iter().flatten()).try_for_each(|line| writeln!(out, "  {line}"))?;
        writeln!(out, "}}")?;
        for u in via(Via::Binding) {
            let (sid, data) = (sid(slot, u), self.interpolation(u));
            writeln!(
                out,
                "binding {sid:?} {{\n  target = {address}\n  data = \"{data}\"\n}}"
            )?;
        }
        for number in block.moved_since..block.renames {
            let [from, to] = [number, number + 1].map(|number| self.address(slot, number));
            writeln!(out, "moved {{\n  from = {from}\n  to = {to}\n}}")?;
        }
        if let Some(number) = block.reused_address {
            let address = self.address(slot, number);
            let (type_name, name) = (&address.type_name, &address.name);
            writeln!(
                out,
                "resource {type_name:?} {name:?} {{ v = {NEWCOMER:?} }}"
            )?;
        }
        Ok(())
    }

    /// A comma, then the attribute of each instance, with commas between.
    fn interpolation(&self, u: Use) -> String {
        let (target, attribute) = (self.block_address(u.target), u.attribute);
        match self.blocks[u.target].shape {
            Shape::Single => format!(",${{{target}.{attribute}}}"),
            _ => format!(",${{join(\",\", [for o in {target} : o.{attribute}])}}"),
        }
    }
}

pub fn sid(host: Slot, u: Use) -> String {
    format!("{}_{}_{}", letter(host), letter(u.target), u.attribute)
}

impl Block {
    fn name(&self, slot: Slot, suffix: &str) -> String {
        format!("name-{}{}-{suffix}", letter(slot), self.object_name)
    }

    fn edit(&mut self, slot: Slot, edit: Edit) {
        match edit {
            Edit::Declare => self.declared = true,
            Edit::Remove => self.declared = false,
            Edit::SetValue(value) => self.value = value,
            Edit::SetTrigger(trigger) => self.trigger = trigger,
            Edit::SetName(name) => self.object_name = name.into(),
            Edit::TakeForeignName => self.take_fresh_name(),

            Edit::Reshape(shape) => self.shape = shape,
            // Replacements that trigger each other in a ring would never end.
            Edit::Use(u) if u.via == Via::Trigger && u.target >= slot => {}
            Edit::Use(u) if self.uses.contains(&u) => {}
            Edit::Use(u) => self.uses.push(u),
            Edit::DropUses => self.uses.clear(),
            Edit::Move => self.renames += 1,

            Edit::Rename => {
                self.renames += 1;
                self.moved_since = self.renames;
                self.renamed_silently = true;
            }
            Edit::ReuseAddress if self.kind.named || self.moved_since == self.renames => {}
            Edit::ReuseAddress => self.reused_address = Some(self.renames - 1),
            Edit::Retain(on) => self.retain = on,
            Edit::CreateBeforeDestroy(on) => self.create_before_destroy = on,
            Edit::Vanish | Edit::Alter => {}
        }
    }

    /// Takes a name that nothing has had.
    pub fn take_fresh_name(&mut self) {
        self.fresh_names += 1;
        self.object_name = 100 + self.fresh_names;
    }
}

/// The slots at the end of one or more edges from `start`, through allowed slots only.
fn reach(start: Slot, edges: Vec<(Slot, Slot)>, allowed: impl Fn(Slot) -> bool) -> BTreeSet<Slot> {
    let (mut reached, mut frontier) = (BTreeSet::new(), vec![start]);
    while let Some(slot) = frontier.pop() {
        let onward = edges
            .iter()
            .filter(|&&(from, to)| from == slot && allowed(to));
        frontier.extend(onward.map(|&(_, to)| to).filter(|&to| reached.insert(to)));
    }
    reached
}
