//! Rebuilds a graph from its leaves up, with some of its nodes replaced by their stored values.

use std::collections::HashMap;
use std::rc::Rc;

use smallvec::SmallVec;

use super::evaluate::Target;
use super::node::{Argument, Node};
use crate::Result;

/// Gives `replace` each node that is another's input, once its own inputs have been replaced.
///
/// Nothing here recurses. A new node is dropped after its last use, which frees what it has stored.
pub(super) fn split<'a>(
    targets: &[Target<'a>],
    replace: impl Fn(Rc<Node>) -> Result<Rc<Node>>,
) -> Result<Vec<Target<'a>>> {
    let mut uses = count_uses(targets);
    let mut rebuilt = HashMap::<*const Node, Rc<Node>>::new();
    let is_root = |key| targets.iter().any(|target| Rc::as_ptr(&target.node) == key);
    let mut stack = Vec::from_iter(targets.iter().map(|target| (&target.node, false)));
    while let Some((node, has_inputs)) = stack.pop() {
        if node.depth == 0 || rebuilt.contains_key(&Rc::as_ptr(node)) {
            continue;
        }
        if !has_inputs {
            // The deepest input goes first, so that few others are waiting in memory meanwhile.
            let mut inputs: SmallVec<[_; 3]> =
                node.children().map(|input| (input, false)).collect();
            inputs.sort_by_key(|(input, _)| input.depth);
            stack.extend([(node, true)].into_iter().chain(inputs));
            continue;
        }
        let new = node.with_inputs(node.inputs.each_ref().map(|input| {
            let Some(key) = input.node().filter(|it| it.depth > 0).map(Rc::as_ptr) else {
                return input.clone();
            };
            let (new, left) = (rebuilt[&key].clone(), uses.entry(key).or_default());
            *left -= 1;
            if *left == 0 && !is_root(key) {
                rebuilt.remove(&key);
            }
            Argument::Node(new)
        }));
        let key = Rc::as_ptr(node);
        rebuilt.insert(key, if uses.contains_key(&key) { replace(new)? } else { new });
    }
    let new_of = |node: &Rc<Node>| rebuilt.get(&Rc::as_ptr(node)).unwrap_or(node).clone();
    Ok(targets.iter().map(|target| Target { node: new_of(&target.node), ..*target }).collect())
}

/// How often each node is an input.
fn count_uses(targets: &[Target<'_>]) -> HashMap<*const Node, usize> {
    let (mut uses, mut visited) = (HashMap::new(), std::collections::HashSet::new());
    let mut stack = Vec::from_iter(targets.iter().map(|target| &target.node));
    while let Some(node) = stack.pop() {
        if visited.insert(Rc::as_ptr(node)) {
            node.children().for_each(|input| *uses.entry(Rc::as_ptr(input)).or_default() += 1);
            stack.extend(node.children());
        }
    }
    uses
}
