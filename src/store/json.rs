//! The layout of results files.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

/// Indented JSON in which each item of a list is one line: easy to read and to diff, and half the size.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out,
        RowPerLine {
            outer: PrettyFormatter::new(),
            lists: 0,
        },
    ))?;
    writeln!(out)
}

struct RowPerLine {
    outer: PrettyFormatter<'static>,
    /// How many lists are open.
    lists: usize,
}

macro_rules! indent_within {
    ($($method:ident($($argument:ident)?) $lists:literal;)*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $argument: bool)?) -> io::Result<()> {
            if self.lists > $lists { CompactFormatter.$method(out $(, $argument)?) } else { self.outer.$method(out $(, $argument)?) }
        }
    )*};
}

impl Formatter for RowPerLine {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.lists += 1;
        if self.lists > 1 {
            CompactFormatter.begin_array(out)
        } else {
            self.outer.begin_array(out)
        }
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.lists -= 1;
        if self.lists > 0 {
            CompactFormatter.end_array(out)
        } else {
            self.outer.end_array(out)
        }
    }

    indent_within! {
        begin_array_value(first) 1;
        end_array_value() 1;
        begin_object() 0;
        end_object() 0;
        begin_object_key(first) 0;
        begin_object_value() 0;
        end_object_value() 0;
    }
}
