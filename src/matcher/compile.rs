//! Compiles patterns at a cost that suits how often they are used.
//!
//! `\w` is some 800 ranges of Unicode, so `\w{1,40}` takes milliseconds and megabytes to compile. That is too much for
//! a pattern that serves one dataset row. Until such a pattern has proved to be in steady use, it is compiled anew for
//! each text, with only the characters that the text has.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex_automata::meta::Regex;
use regex_syntax::ast::{self, Ast, ClassSetItem};
use regex_syntax::hir::{Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

use super::text::plain_form;
use crate::setting::is_invisible;

// A pattern's weight counts the characters and ranges in it, once every repetition is written out.
const LIGHT_WEIGHT: usize = 500;
const MAX_WEIGHT: usize = 2_000_000;
/// By then, compiling for each text has cost about as much as compiling once for all.
const STEADY_USES: u32 = 32;
const MAX_CACHED_PATTERNS: usize = 256;
const MAX_CACHED_WEIGHT: usize = 500_000;

#[derive(Debug)]
pub struct TooLarge;

enum Cached {
    Used { times: u32 },
    Compiled(Rc<Regex>),
}

#[derive(Default)]
struct Cache {
    patterns: HashMap<String, Cached>,
    weight: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// Says what is wrong with a pattern, without compiling it.
pub fn check(source: &str) -> Result<(), String> {
    if weight(&parse(source)?) > MAX_WEIGHT {
        return Err("it is too large once its repetitions are written out".into());
    }
    Ok(())
}

/// A compiled form of `source` that is good for `text`, and perhaps for no other.
pub fn for_text(source: &str, text: &str) -> Result<Rc<Regex>, TooLarge> {
    CACHE.with_borrow_mut(|cache| {
        let times = match cache.patterns.get(source) {
            Some(Cached::Compiled(regex)) => return Ok(regex.clone()),
            Some(Cached::Used { times }) => times.saturating_add(1),
            None => 1,
        };
        if cache.patterns.len() >= MAX_CACHED_PATTERNS || cache.weight > MAX_CACHED_WEIGHT {
            *cache = Cache::default();
        }
        let hir = parse(source).map_err(|_| TooLarge)?;
        let weight = weight(&hir);
        let is_worth_keeping = weight <= LIGHT_WEIGHT || times >= STEADY_USES && weight <= MAX_CACHED_WEIGHT;
        if !is_worth_keeping {
            cache.patterns.insert(source.into(), Cached::Used { times });
            return build(&narrowed(hir, &alphabet_of(text)));
        }
        let regex = build(&hir)?;
        cache.patterns.insert(source.into(), Cached::Compiled(regex.clone()));
        cache.weight += weight;
        Ok(regex)
    })
}

fn build(hir: &Hir) -> Result<Rc<Regex>, TooLarge> {
    // The limit on weight has bounded the size already.
    let config = Regex::config().nfa_size_limit(None);
    Regex::builder()
        .configure(config)
        .build_from_hir(hir)
        .map(Rc::new)
        .map_err(|_| TooLarge)
}

fn parse(source: &str) -> Result<Hir, String> {
    regex_syntax::parse(&with_plain_literals(source)?).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        _ => "it cannot be read".into(),
    })
}

/// Texts are made [plain](super::text::plain) before they are matched, so the pattern's own characters must be too.
fn with_plain_literals(source: &str) -> Result<String, String> {
    let parsed = ast::parse::Parser::new()
        .parse(source)
        .map_err(|error| error.kind().to_string())?;
    let Ok(edits) = ast::visit(
        &parsed,
        PlainLiterals {
            source,
            edits: Vec::new(),
        },
    );
    let mut plain = source.to_owned();
    for (span, replacement) in edits.iter().rev() {
        plain.replace_range(span.start.offset..span.end.offset, replacement);
    }
    Ok(plain)
}

struct PlainLiterals<'a> {
    source: &'a str,
    edits: Vec<(ast::Span, String)>,
}

impl PlainLiterals<'_> {
    fn make_plain(&mut self, literal: &ast::Literal) {
        let plain = plain_form(literal.c);
        if plain != literal.c {
            self.edits
                .push((literal.span, regex_syntax::escape(&plain.to_string())));
        }
    }

    /// Whether `literal` is a line break that is typed out at the end, as a YAML block scalar leaves one.
    fn is_last_newline(&self, literal: &ast::Literal) -> bool {
        literal.span.start.offset >= self.source.trim_end_matches('\n').len()
    }
}

impl ast::Visitor for PlainLiterals<'_> {
    type Output = Vec<(ast::Span, String)>;
    type Err = std::convert::Infallible;

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        match node {
            Ast::Literal(literal) if is_invisible(literal.c) || self.is_last_newline(literal) => {
                self.edits.push((literal.span, "(?:)".into()));
            }
            Ast::Literal(literal) => self.make_plain(literal),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        if let ClassSetItem::Literal(literal) = item {
            self.make_plain(literal);
        }
        Ok(())
    }

    fn finish(self) -> Result<Self::Output, Self::Err> {
        Ok(self.edits)
    }
}

fn weight(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => class.ranges().len().max(1),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            weight(&repetition.sub).saturating_mul(copies as usize)
        }
        other => other.subs().iter().map(weight).fold(1, usize::saturating_add),
    }
}

fn alphabet_of(text: &str) -> ClassUnicode {
    let beyond_ascii = text
        .chars()
        .filter(|c| !c.is_ascii())
        .map(|c| ClassUnicodeRange::new(c, c));
    ClassUnicode::new(beyond_ascii.chain([ClassUnicodeRange::new('\0', '\x7F')]))
}

/// `hir` with every class cut down to `alphabet`.
fn narrowed(hir: Hir, alphabet: &ClassUnicode) -> Hir {
    let all = |subs: Vec<Hir>| subs.into_iter().map(|sub| narrowed(sub, alphabet)).collect();
    match hir.into_kind() {
        HirKind::Class(Class::Unicode(class)) => {
            let mut cut = class.clone();
            cut.intersect(alphabet);
            // Text in a large script can break one range into many.
            let is_smaller = cut.ranges().len() < class.ranges().len();
            Hir::class(Class::Unicode(if is_smaller { cut } else { class }))
        }
        HirKind::Repetition(repetition) => Hir::repetition(Repetition {
            sub: narrowed(*repetition.sub, alphabet).into(),
            ..repetition
        }),
        HirKind::Capture(capture) => Hir::capture(Capture {
            sub: narrowed(*capture.sub, alphabet).into(),
            ..capture
        }),
        HirKind::Concat(subs) => Hir::concat(all(subs)),
        HirKind::Alternation(subs) => Hir::alternation(all(subs)),
        HirKind::Class(bytes) => Hir::class(bytes),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Empty => Hir::empty(),
    }
}
