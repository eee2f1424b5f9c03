//! Spans as a tree, however they arrived: out of order, doubled, orphaned or in a cycle.

use std::collections::HashMap;

use crate::conversation::Span;

#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub span: &'a Span,
    pub depth: usize,
    /// The parent's position in [`Tree::nodes`], which is always before this node's.
    pub parent: Option<usize>,
}

#[derive(Debug)]
pub struct Tree<'a> {
    /// Depth first, with siblings in the order they began.
    pub nodes: Vec<Node<'a>>,
}

impl<'a> Tree<'a> {
    pub fn new(spans: &'a [Span]) -> Self {
        let mut spans: Vec<&Span> = spans.iter().collect();
        spans.sort_by_key(|span| (span.start_ns, std::cmp::Reverse(span.end_ns)));
        let mut positions: HashMap<u64, usize> = HashMap::with_capacity(spans.len());
        spans.retain(|span| {
            let next = positions.len();
            *positions.entry(span.id).or_insert(next) == next
        });
        let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); spans.len()]);
        for (at, span) in spans.iter().enumerate() {
            span.parent
                .and_then(|parent| positions.get(&parent))
                .map_or(&mut roots, |&parent| &mut children[parent])
                .push(at);
        }

        let (mut nodes, mut visited, mut stack) =
            (Vec::with_capacity(spans.len()), vec![false; spans.len()], Vec::new());
        // What the roots do not reach hangs from a cycle, which is cut at its earliest span.
        for root in roots.into_iter().chain(0..spans.len()) {
            stack.push((root, 0, None));
            while let Some((at, depth, parent)) = stack.pop() {
                if !std::mem::replace(&mut visited[at], true) {
                    stack.extend(
                        children[at]
                            .iter()
                            .rev()
                            .map(|&child| (child, depth + 1, Some(nodes.len()))),
                    );
                    nodes.push(Node {
                        span: spans[at],
                        depth,
                        parent,
                    });
                }
            }
        }
        Self { nodes }
    }

    pub fn spans(&self) -> impl Iterator<Item = &'a Span> {
        self.nodes.iter().map(|node| node.span)
    }

    /// When the first span began and the last one ended.
    pub fn extent(&self) -> (u64, u64) {
        let start = self.spans().map(|span| span.start_ns).min().unwrap_or_default();
        (start, self.spans().map(|span| span.end_ns).fold(start, u64::max))
    }

    /// For each node, the position of its nearest ancestor that `wanted` accepts.
    pub(super) fn nearest_ancestors(&self, wanted: impl Fn(&Span) -> bool) -> Vec<Option<usize>> {
        let mut nearest: Vec<Option<usize>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            nearest.push(node.parent.and_then(|parent| {
                if wanted(self.nodes[parent].span) {
                    Some(parent)
                } else {
                    nearest[parent]
                }
            }));
        }
        nearest
    }
}
