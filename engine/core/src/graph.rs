//! A graph of steps that wait for each other, and the scheduler that runs it.

use std::collections::{BTreeSet, VecDeque};
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use petgraph::graph::{DiGraph, NodeIndex};

pub(crate) type Node = usize;

pub(crate) struct Graph<S> {
    steps: Vec<S>,
    followers: Vec<Vec<Node>>,
    waits: Vec<usize>,
}

/// What a finished step tells those that waited for it. A step hears all of its messages merged.
pub(crate) trait Signal: Default {
    fn merge(&mut self, other: &Self);
}

/// "Something before this failed."
impl Signal for bool {
    fn merge(&mut self, other: &Self) {
        *self |= other;
    }
}

impl<S> Graph<S> {
    pub fn new() -> Self {
        Self {
            steps: Vec::new(),
            followers: Vec::new(),
            waits: Vec::new(),
        }
    }

    pub fn add(&mut self, step: S) -> Node {
        self.steps.push(step);
        self.followers.push(Vec::new());
        self.waits.push(0);
        self.steps.len() - 1
    }

    pub fn order(&mut self, first: Node, then: Node) {
        self.followers[first].push(then);
        self.waits[then] += 1;
    }

    /// Runs each step once all that it waits for have finished, at most `width` at a time.
    pub async fn run<M: Signal>(&self, width: usize, perform: impl AsyncFn(&S, M) -> M) {
        let mut waits = self.waits.clone();
        let mut heard: Vec<M> = self.steps.iter().map(|_| M::default()).collect();
        let mut ready: VecDeque<Node> = (0..waits.len()).filter(|&n| waits[n] == 0).collect();
        let mut running = FuturesUnordered::new();
        let perform = &perform;
        loop {
            while running.len() < width
                && let Some(node) = ready.pop_front()
            {
                let signal = std::mem::take(&mut heard[node]);
                running.push(async move { (node, perform(&self.steps[node], signal).await) });
            }
            let Some((node, signal)) = running.next().await else {
                break;
            };
            for &follower in &self.followers[node] {
                heard[follower].merge(&signal);
                waits[follower] -= 1;
                if waits[follower] == 0 {
                    ready.push_back(follower);
                }
            }
        }
        assert!(
            waits.iter().all(|&left| left == 0),
            "a step graph has no cycle"
        );
    }
}

/// The strongly connected groups of `count` nodes, each after every group that it has an edge to.
pub(crate) fn components(
    count: usize,
    edges: impl IntoIterator<Item = (usize, usize)>,
) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), (), usize>::with_capacity(count, count);
    for _ in 0..count {
        graph.add_node(());
    }
    for (from, to) in edges {
        graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
    }
    // Unlike petgraph's Tarjan, this does not recurse, so a long chain cannot overflow the stack.
    let groups = petgraph::algo::kosaraju_scc(&graph).into_iter();
    groups
        .map(|group| {
            let mut members: Vec<usize> = group.into_iter().map(NodeIndex::index).collect();
            members.sort_unstable();
            members
        })
        .collect()
}

/// The edges that lie on a loop.
pub(crate) fn edges_in_loops<T: Ord + Hash + Copy>(edges: &BTreeSet<(T, T)>) -> BTreeSet<(T, T)> {
    let mut ids = HashMap::default();
    for end in edges.iter().flat_map(|&(from, to)| [from, to]) {
        let next = ids.len();
        ids.entry(end).or_insert(next);
    }
    let mut group_of = vec![0; ids.len()];
    let numbered = edges.iter().map(|(from, to)| (ids[from], ids[to]));
    for (group, members) in components(ids.len(), numbered).into_iter().enumerate() {
        for member in members {
            group_of[member] = group;
        }
    }
    let looped = |(from, to): &(T, T)| group_of[ids[from]] == group_of[ids[to]];
    edges.iter().copied().filter(looped).collect()
}

/// Everything that can be reached from `start`, itself included.
pub(crate) fn reachable<T: Ord + Hash + Clone, I: IntoIterator<Item = T>>(
    start: impl IntoIterator<Item = T>,
    mut next: impl FnMut(&T) -> I,
) -> BTreeSet<T> {
    let (mut seen, mut reached) = (HashSet::default(), Vec::new());
    let mut frontier: Vec<T> = start.into_iter().collect();
    while let Some(item) = frontier.pop() {
        if seen.insert(item.clone()) {
            frontier.extend(next(&item));
            reached.push(item);
        }
    }
    BTreeSet::from_iter(reached)
}
