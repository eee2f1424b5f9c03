//! Serialises a value with the suite's credentials removed from its text.
//!
//! Only serde can tell text from the names of our own fields and variants. A credential may happen to equal one of
//! those, and masking it there would leave a journal that cannot be read.

use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

use crate::privacy;

pub struct Scrubbed<'a, T: ?Sized>(pub &'a T);

impl<T: Serialize + ?Sized> Serialize for Scrubbed<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Scrubbing(serializer))
    }
}

/// Wraps a serializer, or one of its parts for lists, maps and structs.
struct Scrubbing<S>(S);

type Name = &'static str;

macro_rules! as_it_is {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($argument),*)
        }
    )*};
}

macro_rules! with_its_value_scrubbed {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $($argument: $type,)* value: &T) -> Result<S::Ok, S::Error> {
            self.0.$method($($argument,)* &Scrubbed(value))
        }
    )*};
}

macro_rules! with_its_parts_scrubbed {
    ($($method:ident($($argument:ident: $type:ty),*) -> $parts:ident;)*) => {$(
        type $parts = Scrubbing<S::$parts>;

        fn $method(self, $($argument: $type),*) -> Result<Self::$parts, S::Error> {
            self.0.$method($($argument),*).map(Scrubbing)
        }
    )*};
}

impl<S: Serializer> Serializer for Scrubbing<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_str(self, text: &str) -> Result<S::Ok, S::Error> {
        self.0.serialize_str(&privacy::scrub(text))
    }

    /// Times and digests are written this way.
    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.0.collect_str(value)
    }

    as_it_is! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_f32(value: f32);
        serialize_f64(value: f64);
        serialize_char(value: char);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    with_its_value_scrubbed! {
        serialize_some();
        serialize_newtype_struct(name: Name);
        serialize_newtype_variant(name: Name, index: u32, variant: Name);
    }

    with_its_parts_scrubbed! {
        serialize_seq(length: Option<usize>) -> SerializeSeq;
        serialize_tuple(length: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant;
        serialize_map(length: Option<usize>) -> SerializeMap;
        serialize_struct(name: Name, length: usize) -> SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant;
    }
}

macro_rules! scrub_parts {
    ($($parts:ident: $($method:ident($($field:ident)?)),*;)*) => {$(
        impl<S: ser::$parts> ser::$parts for Scrubbing<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Result<(), S::Error> {
                self.0.$method($($field,)? &Scrubbed(value))
            })*

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

scrub_parts! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(field);
    SerializeStructVariant: serialize_field(field);
}
