//! Seeded rounds of `kill -9` at random moments of creates, updates, replacements and removals.
//!
//! `PURLIN_KILL_ROUNDS` sets the number of rounds, and `PURLIN_KILL_SEED` the first one's seed. A
//! seed fixes the edits, victims and moments, though not how the processes are scheduled.
//!
//! ```sh
//! PURLIN_KILL_ROUNDS=200 cargo test --release --test e2e random_kills -- --nocapture
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;

use crate::cloud::{Cloud, resource};
use crate::support::{CLI, ENGINE, EXEC_PROVIDER, wait_until};

const NAMES: usize = 10;
const VICTIMS: [&[&str]; 4] = [
    &[CLI],
    &[ENGINE],
    &[EXEC_PROVIDER],
    &[ENGINE, EXEC_PROVIDER, CLI],
];

#[test]
fn nothing_is_lost_or_duplicated() {
    let first = setting("PURLIN_KILL_SEED", 1);
    let rounds = setting("PURLIN_KILL_ROUNDS", 3);
    let (mut kills, mut cut_short) = (0, 0);
    for seed in first..first + rounds {
        println!("PURLIN_KILL_SEED={seed}");
        let mut round = Round::new(seed);
        round.play();
        kills += round.kills;
        cut_short += round.cut_short;
    }
    println!("{rounds} rounds; {cut_short} of {kills} runs were cut short");
    assert!(cut_short > 0, "every run ended before its kill");
}

fn setting(name: &str, default: u64) -> u64 {
    let number = |text: String| text.parse().ok();
    let value = env::var(name).map_or(Some(default), number);
    value.unwrap_or_else(|| panic!("{name} must be a whole number"))
}

struct Node {
    /// Updates in place.
    version: u32,
    /// Replaces.
    generation: u32,
    /// An earlier node, whose id this one holds for as long as it is declared.
    parent: Option<usize>,
    delete_first: bool,
}

struct Round {
    rng: Rng,
    cloud: Cloud,
    declared: BTreeMap<usize, Node>,
    /// The objects that no edit has replaced or removed since the last full apply, by node.
    kept: BTreeMap<usize, String>,
    kills: usize,
    cut_short: usize,
}

impl Round {
    fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            cloud: Cloud::with(&[]),
            declared: BTreeMap::new(),
            kept: BTreeMap::new(),
            kills: 0,
            cut_short: 0,
        }
    }

    fn play(&mut self) {
        // The first phase mostly creates. In either, an edit may land on the wreck of a killed run.
        for _phase in 0..2 {
            for _ in 0..self.rng.usize(1..=2) {
                let edits = self.edit();
                self.run_and_kill("apply", edits);
            }
            self.cloud.apply();
            self.check();
        }
        self.run_and_kill("destroy", self.declared.len());
        self.cloud.destroy();
        assert_eq!(self.cloud.contents(), [""; 0]);
        assert_eq!(self.cloud.addresses(), [""; 0]);
        self.cloud.wait_until_no_process_is_left();
    }

    /// Changes the configuration, and returns how many resources that touched.
    fn edit(&mut self) -> usize {
        let mut edits = 0;
        for name in 0..NAMES {
            match (self.declared.get_mut(&name), self.rng.u8(0..8)) {
                (None, 0..6) => {
                    let node = Node {
                        version: 0,
                        generation: 0,
                        parent: self.rng.choice(0..name).filter(|_| self.rng.bool()),
                        delete_first: self.rng.bool(),
                    };
                    self.declared.insert(name, node);
                }
                (Some(node), 0..2) => node.version += 1,
                (Some(node), 2..4) => {
                    node.generation += 1;
                    self.kept.remove(&name);
                }
                (Some(_), 4) => {
                    self.declared.remove(&name);
                    self.kept.remove(&name);
                }
                _ => continue,
            }
            edits += 1;
        }
        let blocks: Vec<_> = self.declared.keys().map(|&name| self.block(name)).collect();
        self.cloud.declare(&blocks);
        edits
    }

    fn block(&self, name: usize) -> String {
        let node = &self.declared[&name];
        let input = self.content(name, |parent| format!("${{exec_resource.n{parent}.id}}"));
        let (generation, delete_first) = (node.generation, node.delete_first);
        let extra = format!("triggers_replace = {generation}\n  delete_first = {delete_first}");
        resource(&format!("n{name}"), &input, &extra)
            + &format!("output \"n{name}\" {{ value = exec_resource.n{name}.id }}\n")
    }

    fn content(&self, name: usize, id_of: impl Fn(usize) -> String) -> String {
        let node = &self.declared[&name];
        let parent = node.parent.filter(|name| self.declared.contains_key(name));
        let parent = parent.map_or("nothing".to_owned(), id_of);
        format!("n{name} v{} g{} on {parent}", node.version, node.generation)
    }

    fn run_and_kill(&mut self, command: &str, changes: usize) {
        let victims = VICTIMS[self.rng.usize(..VICTIMS.len())];
        let parallelism = self.rng.u8(1..=4);
        // Mostly just after a changing call begins; sometimes during start-up or planning.
        let (calls, delay) = match self.rng.u8(0..5) {
            0 => (0, self.rng.u64(0..100_000)),
            _ => (self.rng.usize(1..=changes.max(1)), self.rng.u64(0..4_000)),
        };
        println!("  {command}: kill {victims:?} {delay} µs after {calls} changing calls");

        let moment = self.cloud.changes().len() + calls;
        let arguments = format!("{command} -auto-approve -parallelism={parallelism}");
        let mut run = self.cloud.purlin(&arguments).start();
        wait_until("the moment to kill", || {
            self.cloud.changes().len() >= moment || run.has_ended()
        });
        thread::sleep(Duration::from_micros(delay));
        let found = victims.iter().map(|victim| self.cloud.find_process(victim));
        let found: Vec<_> = found.flatten().collect();
        found.iter().for_each(|process| process.kill());

        let output = run.wait().never_says("panicked");
        assert!(output.status.success() || !found.is_empty(), "{output}");
        self.kills += 1;
        self.cut_short += usize::from(!output.status.success());
        self.cloud.wait_until_no_process_is_left();
    }

    /// The cloud holds exactly what is declared, under the ids that Purlin reports.
    fn check(&mut self) {
        let outputs = self.cloud.ok("output -json").json();
        let id_of = |name: usize| {
            let id = outputs[format!("n{name}")]["value"].as_str();
            id.expect("an output for each resource").to_owned()
        };
        let names = || self.declared.keys().copied();
        let expected = names().map(|name| (id_of(name), self.content(name, id_of)));
        let calls = self.cloud.read("cloud/calls");
        assert_eq!(self.cloud.objects(), expected.collect(), "after:\n{calls}");

        let changes = self.cloud.changes().into_iter();
        let deletes = changes.filter(|(step, _)| step.starts_with("delete "));
        let deleted: BTreeSet<_> = deletes.map(|(_, id)| id).collect();
        for (&name, id) in &self.kept {
            assert_eq!(*id, id_of(name), "n{name} was replaced, after:\n{calls}");
            assert!(!deleted.contains(id), "n{name} was deleted, in:\n{calls}");
        }
        self.kept = names().map(|name| (name, id_of(name))).collect();
        self.cloud.write("cloud/calls", "");

        assert_eq!(self.cloud.addresses().len(), self.declared.len());
        self.cloud.assert_plan_is_empty();
        self.cloud.wait_until_no_process_is_left();
    }
}
