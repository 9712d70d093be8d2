//! Turns the parser's tree into the one that a browser would draw: each element gets its [`Look`], and a shadow tree takes
//! the place of its host's children, which move into its slots.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Instant;

use dom_query::NodeRef;
use html5ever::local_name;
use html5ever::tendril::StrTendril;

use super::css::Sheet;
use super::look::Look;
use super::tree::{Element, MAX_DEPTH, Node, is_used};

/// The document, and whether its style sheets were applied to all of it before `deadline`.
pub(super) fn document(root: NodeRef, deadline: Instant) -> (Element, bool) {
    let scope = Scope::of(root, None);
    let has_other_sources = root.descendants_it().any(|node| {
        let is_sheet = || node.attr("rel").is_some_and(|rel| rel.to_ascii_lowercase().contains("stylesheet"));
        let imports = || node.text().contains("@import");
        node.has_name("script") || (node.has_name("link") && is_sheet()) || (node.has_name("style") && imports())
    });
    let has_unseen_styles = has_other_sources || scope.sheet.may_reveal_more;
    let page = Page { has_unseen_styles, deadline, is_late: Cell::new(false) };
    let element = page.element(root, &scope, Look::of_page(has_unseen_styles), 0);
    (element, !page.is_late.get())
}

struct Page {
    has_unseen_styles: bool,
    deadline: Instant,
    is_late: Cell<bool>,
}

/// The document or one shadow tree. Style sheets apply only within their own.
struct Scope<'a> {
    sheet: Sheet,
    /// For a shadow tree, the scope of its host.
    outer: Option<&'a Scope<'a>>,
    /// The host's children that no slot has taken yet, by the name of their slot.
    slotted: RefCell<HashMap<String, Vec<dom_query::NodeId>>>,
}

impl<'a> Scope<'a> {
    fn of(root: NodeRef, outer: Option<&'a Scope<'a>>) -> Self {
        let mut sheet = Sheet::default();
        for style in root.descendants_it().filter(|node| node.has_name("style")) {
            sheet.add(&style.text(), &style.attr("media").unwrap_or_default());
        }
        Self { sheet, outer, slotted: RefCell::default() }
    }
}

impl Page {
    fn has_time(&self) -> bool {
        self.is_late.set(self.is_late.get() || Instant::now() > self.deadline);
        !self.is_late.get()
    }

    fn element(&self, node: NodeRef, scope: &Scope, parent: Look, depth: usize) -> Element {
        let (name, attributes) = node.element_ref().map_or((local_name!("html"), Vec::new()), |element| {
            let used = element.attrs.iter().filter(|attribute| is_used(&attribute.name.local));
            (element.name.local.clone(), used.cloned().collect())
        });
        let declarations = scope.sheet.cascade(node, || self.has_time());
        let mut look = parent.child(&name, &declarations, self.has_unseen_styles);

        let mut children = self.children(node, scope, look, depth);
        if look.is_invisible {
            // A descendant may make itself visible again, and an invisible cell still keeps the others in their columns.
            let is_shown = |child: &Node| matches!(child, Node::Element(element) if !element.look.is_hidden);
            if children.iter().any(is_shown) || matches!(&*name, "td" | "th") {
                children.retain(is_shown);
            } else {
                look.is_hidden = true;
            }
        }
        children.shrink_to_fit();
        Element::new(name, attributes, look, children)
    }

    fn children(&self, node: NodeRef, scope: &Scope, look: Look, depth: usize) -> Vec<Node> {
        if let Some(root) = node.children_it(false).find_map(shadow_root) {
            let shadow = Scope::of(root, Some(scope));
            for child in node.children_it(false).filter(|child| shadow_root(*child).is_none()) {
                let slot = child.attr("slot").unwrap_or_default().to_string();
                shadow.slotted.borrow_mut().entry(slot).or_default().push(child.id);
            }
            return self.nodes(root.children_it(false), &shadow, look, depth);
        }

        if let Some(outer) = scope.outer.filter(|_| node.has_name("slot")) {
            let assigned = scope.slotted.borrow_mut().remove(&*node.attr("name").unwrap_or_default());
            if let Some(assigned) = assigned {
                return self.nodes(assigned.into_iter().map(|id| NodeRef::new(id, node.tree)), outer, look, depth);
            }
        }
        self.nodes(node.children_it(false), scope, look, depth)
    }

    fn nodes<'t>(
        &self,
        nodes: impl Iterator<Item = NodeRef<'t>>,
        scope: &Scope,
        look: Look,
        depth: usize,
    ) -> Vec<Node> {
        let mut composed = Vec::new();
        for node in nodes {
            if node.is_text() {
                composed.push(Node::Text(node.text()));
            } else if node.is_element() && depth < MAX_DEPTH + 16 {
                composed.push(Node::Element(Box::new(self.element(node, scope, look, depth + 1))));
            } else if node.is_element() {
                // Misnested tags and slots can make the tree deeper than the parser's stack was.
                composed.push(Node::Text(flat_text(node)));
            }
        }
        composed
    }
}

/// The contents of a `<template>` that declares its parent's shadow tree.
fn shadow_root(node: NodeRef) -> Option<NodeRef> {
    let contents = node.element_ref()?.template_contents?;
    let is_declared = node.has_attr("shadowrootmode") || node.has_attr("shadowroot");
    is_declared.then(|| NodeRef::new(contents, node.tree))
}

/// The text beneath `node`, found without recursion.
fn flat_text(node: NodeRef) -> StrTendril {
    let is_code = |parent: NodeRef| parent.has_name("script") || parent.has_name("style");
    let texts = node.descendants_it().filter(|text| text.is_text() && !text.parent().is_some_and(is_code));
    texts.map(|text| format!("{} ", text.text())).collect::<String>().into()
}
