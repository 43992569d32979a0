//! A graph as a list, in which equal nodes stand once.
//!
//! Tracing parts what a plan depends on, which is its key, from the addresses and scalars that it is
//! run with. It is all that an evaluation does on the host once its plan is known.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Target;
use super::graph::{Argument, Kind, Node};
use crate::dtype::Scalar;
use crate::layout::Layout;

/// The widest access, in bytes. A plan depends on addresses only by their remainders of this.
pub(super) const VECTOR: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operand {
    None,
    /// A place among the scalars.
    Scalar(u32),
    /// A place among the items.
    Item(u32),
}

pub(super) struct Item<'a> {
    pub node: &'a Node,
    pub inputs: [Operand; 3],
    /// For an array, its place among the addresses.
    pub array: u32,
    /// Its part of the key.
    words: Range<u32>,
}

/// An input, or another output, whose memory an output shares.
#[derive(Clone, Copy, Hash)]
pub(super) struct Overlap {
    pub input: u32,
    pub output: u32,
    /// From the output's start to the input's.
    pub bytes: i64,
}

pub(super) struct Trace<'a> {
    /// Each follows its inputs, of which the deepest comes first, so that few others wait meanwhile.
    pub items: Vec<Item<'a>>,
    /// The item of each output.
    pub roots: SmallVec<[usize; 4]>,
    /// Those of the outputs, and then of the inputs.
    pub addresses: SmallVec<[u64; 16]>,
    pub scalars: Vec<Scalar>,
    pub overlaps: Vec<Overlap>,
    pub key: Key,
    /// Each node that has been reached, and its item.
    visited: Vec<(*const Node, u32)>,
    by_hash: HashMap<u64, u32>,
}

/// Keeps whatever is hashed into it, so that a derived `Hash` gives all that a value is.
pub(super) struct Key(pub Vec<u64>);

macro_rules! write_words {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(&mut self, value: $type) {
            self.0.push(value as u64);
        }
    )*};
}

impl Hasher for Key {
    write_words!(write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_usize: usize);

    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        self.0.extend(words.iter().map(|word| u64::from_ne_bytes(*word)));
        self.0.extend(rest.iter().map(|&byte| u64::from(byte)));
    }

    fn finish(&self) -> u64 {
        unreachable!("a key is compared whole")
    }
}

impl<'a> Trace<'a> {
    /// With `may_overlap`, it looks for inputs that lie in the outputs.
    pub fn new(targets: &'a [Target], may_overlap: bool) -> Self {
        let room = (4 * targets[0].node.depth as usize + 8 * targets.len()).min(1024);
        let mut trace = Self {
            items: Vec::with_capacity(room),
            roots: SmallVec::new(),
            addresses: targets.iter().map(|target| target.out.start).collect(),
            scalars: Vec::new(),
            overlaps: Vec::new(),
            key: Key(Vec::with_capacity(6 * room)),
            visited: Vec::with_capacity(room),
            by_hash: HashMap::with_capacity_and_hasher(room, Default::default()),
        };
        for target in targets {
            let root = trace.visit(&target.node);
            trace.roots.push(root);
        }
        for (target, root) in targets.iter().zip(&trace.roots) {
            (u64::MAX, root, placement(&target.out)).hash(&mut trace.key);
        }
        if may_overlap {
            trace.find_overlaps(targets);
        }
        trace
    }

    /// The items that are inputs of this one.
    pub fn inputs(&self, item: usize) -> impl Iterator<Item = usize> + use<> {
        let as_item =
            |input| if let Operand::Item(item) = input { Some(item as usize) } else { None };
        self.items[item].inputs.into_iter().filter_map(as_item)
    }

    /// The items in the list that is a gather's second input.
    pub fn indices(&self, gather: usize) -> impl Iterator<Item = usize> {
        let lists =
            std::iter::successors(self.inputs(gather).nth(1), |&list| self.inputs(list).nth(1));
        lists.filter_map(|list| self.inputs(list).next())
    }

    fn item_of(&self, node: &Node) -> Option<u32> {
        let &(visited, item) = self.visited.get(node.mark.get() as usize)?;
        std::ptr::eq(visited, node).then_some(item)
    }

    /// It does not recurse, since a graph can be deeper than the stack.
    fn visit(&mut self, root: &'a Node) -> usize {
        let mut path = SmallVec::<[&Node; 32]>::new();
        path.extend(self.item_of(root).is_none().then_some(root));
        while let Some(&node) = path.last() {
            let inputs = node.inputs.iter().rev().filter_map(Argument::node);
            match inputs.filter(|it| self.item_of(it).is_none()).max_by_key(|it| it.depth) {
                Some(input) => path.push(input),
                None => {
                    let item = self.add(node);
                    node.mark.set(self.visited.len() as u32);
                    self.visited.push((node, item));
                    path.pop();
                }
            }
        }
        self.visited[root.mark.get() as usize].1 as usize
    }

    /// The item of a node whose inputs have theirs.
    fn add(&mut self, node: &'a Node) -> u32 {
        let (first_word, first_scalar) = (self.key.0.len(), self.scalars.len());
        let mut values = if node.is_array() { node.layout().start } else { 0 };
        let mut inputs = [Operand::None; 3];
        node.kind.hash(&mut self.key);
        for (operand, input) in inputs.iter_mut().zip(&node.inputs) {
            let word = match input {
                Argument::None => continue,
                Argument::Scalar(scalar) => {
                    *operand = Operand::Scalar(self.scalars.len() as u32);
                    self.scalars.push(*scalar);
                    values = values.rotate_left(21)
                        ^ scalar.words()[0]
                        ^ scalar.words()[1].rotate_left(7);
                    1 << 32 | scalar.element as u64
                }
                Argument::Node(input) => {
                    let item = self.visited[input.mark.get() as usize].1;
                    *operand = Operand::Item(item);
                    2 << 32 | u64::from(item)
                }
            };
            self.key.0.push(word);
        }
        match node.kind {
            Kind::Formula(_) | Kind::Shift { .. } => {}
            Kind::Array => (node.element, placement(node.layout())).hash(&mut self.key),
            _ => node.shape().hash(&mut self.key),
        }
        let (number, words) = (self.items.len() as u32, &self.key.0[first_word..]);
        match self.by_hash.entry(self.by_hash.hasher().hash_one((words, values))) {
            Entry::Vacant(entry) => _ = entry.insert(number),
            Entry::Occupied(entry) => {
                let (number, twin) = (*entry.get(), &self.items[*entry.get() as usize]);
                if *words == self.key.0[twin.words.start as usize..twin.words.end as usize]
                    && has_values_of(node, twin.node)
                {
                    self.key.0.truncate(first_word);
                    self.scalars.truncate(first_scalar);
                    return number;
                }
            }
        }
        let (array, words) =
            (self.addresses.len() as u32, first_word as u32..self.key.0.len() as u32);
        if node.is_array() {
            self.addresses.push(node.layout().start);
        }
        self.items.push(Item { node, inputs, array, words });
        number
    }

    fn find_overlaps(&mut self, targets: &[Target]) {
        let inputs = self.items.iter().filter(|item| item.node.is_array());
        let inputs = inputs.map(|item| (item.node.layout(), item.array));
        let outputs = Vec::from_iter(targets.iter().map(|it| (it.out.start, it.out.addresses())));
        for (array, input) in inputs.chain(targets.iter().map(|it| &it.out).zip(0..)) {
            let read = array.addresses();
            for ((start, written), output) in outputs.iter().zip(0..) {
                if read.start < written.end && written.start < read.end && input != output {
                    let bytes = array.start.wrapping_sub(*start) as i64;
                    self.overlaps.push(Overlap { input, output, bytes });
                }
            }
        }
        self.overlaps.hash(&mut self.key);
    }
}

fn placement(array: &Layout) -> impl Hash {
    (&array.shape[..], &array.strides[..], array.start % VECTOR)
}

/// Whether two nodes of one key have the same address, or the same scalars.
fn has_values_of(node: &Node, twin: &Node) -> bool {
    let scalar = |input: &Argument| if let Argument::Scalar(it) = input { Some(*it) } else { None };
    node.inputs.iter().map(scalar).eq(twin.inputs.iter().map(scalar))
        && (!node.is_array() || node.layout().start == twin.layout().start)
}
