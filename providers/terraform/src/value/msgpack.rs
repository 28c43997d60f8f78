//! The form in which values travel to and from a provider.

use purlin_proto::MAX_VALUE_DEPTH;
use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use super::{Fields, Fitted, Mismatch, Number, Type, Value, normalized};

/// `value` must be of type `ty`.
pub fn encode(value: &Value, ty: &Type) -> Vec<u8> {
    let mut out = ByteBuf::new();
    write(&mut out, value, ty).expect("writing to memory cannot fail");
    out.into_vec()
}

type Written = Result<(), encode::ValueWriteError<std::convert::Infallible>>;

fn write(out: &mut ByteBuf, value: &Value, ty: &Type) -> Written {
    if matches!(ty, Type::Dynamic) {
        let own = value.ty();
        if own != Type::Dynamic {
            encode::write_array_len(out, 2)?;
            encode::write_bin(out, own.to_json().to_string().as_bytes())?;
            return write(out, value, &own);
        }
    }
    // No message is large enough for a length to pass 32 bits.
    match value {
        Value::Null(_) => out.as_mut_vec().push(Marker::Null.to_u8()),
        Value::Unknown(_) => out.as_mut_vec().extend([Marker::FixExt1.to_u8(), 0, 0]),
        Value::Bool(true) => out.as_mut_vec().push(Marker::True.to_u8()),
        Value::Bool(false) => out.as_mut_vec().push(Marker::False.to_u8()),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => drop(encode::write_sint(out, integer)?),
            None => match number.as_exact_f64() {
                Some(float) => encode::write_f64(out, float)?,
                None => encode::write_str(out, number.as_str())?,
            },
        },
        Value::String(text) => encode::write_str(out, text)?,
        Value::List(_, items) | Value::Set(_, items) | Value::Tuple(items) => {
            encode::write_array_len(out, items.len() as u32)?;
            for (index, item) in items.iter().enumerate() {
                write(out, item, ty.item(index).unwrap_or(&Type::Dynamic))?;
            }
        }
        Value::Map(_, fields) | Value::Object(fields) => {
            encode::write_map_len(out, fields.len() as u32)?;
            for (name, field) in fields {
                encode::write_str(out, name)?;
                write(out, field, ty.field(name).unwrap_or(&Type::Dynamic))?;
            }
        }
    }
    Ok(())
}

pub fn decode(bytes: &[u8], ty: &Type) -> Fitted<Value> {
    let mut reader = Reader(bytes);
    let value = reader.value(ty, MAX_VALUE_DEPTH)?;
    match reader.0.is_empty() {
        true => Ok(value),
        false => Err(Mismatch::new("bytes follow the value")),
    }
}

enum Token<'a> {
    Nil,
    /// Every extension is an unknown. What some add about the value may be ignored.
    Extension,
    Bool(bool),
    Number(Number),
    /// A string or binary.
    Bytes(&'a [u8]),
    Array(usize),
    Map(usize),
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn value(&mut self, ty: &Type, room: usize) -> Fitted<Value> {
        let too_deep = || Mismatch(format!("it has more than {MAX_VALUE_DEPTH} levels"));
        let room = room.checked_sub(1).ok_or_else(too_deep)?;
        Ok(match (self.token()?, ty) {
            (Token::Nil, _) => Value::null(ty),
            (Token::Extension, _) => Value::unknown(ty),
            (Token::Bool(value), Type::Bool) => Value::Bool(value),
            (Token::Number(number), Type::Number) => Value::Number(number),
            (Token::Bytes(bytes), Type::Number) => Value::Number(Number::parse(text(bytes)?)?),
            // Providers do send file contents that are not text, and the object must be recorded.
            (Token::Bytes(bytes), Type::String) => Value::string(&String::from_utf8_lossy(bytes)),
            (Token::Array(2), Type::Dynamic) => match self.token()? {
                Token::Bytes(own) => self.value(&Type::parse(own)?, room)?,
                _ => return Err(Mismatch::expected(ty)),
            },
            (Token::Array(count), _) if ty.holds_items(count) => {
                let types = (0..count).map_while(|index| ty.item(index));
                let items = types.map(|ty| self.value(ty, room));
                Value::sequence(ty, items.collect::<Fitted<_>>()?)
            }
            (Token::Map(count), _) if ty.holds_fields() => {
                let fields = (0..count).map(|_| self.field(ty, room));
                Value::record(ty, fields.collect::<Fitted<Fields>>()?)
            }
            _ => return Err(Mismatch::expected(ty)),
        })
    }

    fn field(&mut self, container: &Type, room: usize) -> Fitted<(String, Value)> {
        let Token::Bytes(name) = self.token()? else {
            return Err(Mismatch::new("a key is not a string"));
        };
        let name = normalized(text(name)?);
        let value = match container.field(&name) {
            Some(ty) => self.value(ty, room),
            None => Err(Mismatch::new("the schema has no such attribute")),
        };
        let value = value.map_err(|problem| problem.within_field(container, &name))?;
        Ok((name, value))
    }

    fn token(&mut self) -> Fitted<Token<'a>> {
        let integer = |integer: i64| Token::Number(integer.into());
        Ok(match Marker::from_u8(self.unsigned(1)? as u8) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(small) => integer(small.into()),
            Marker::FixNeg(small) => integer(small.into()),
            Marker::U8 => integer(self.unsigned(1)? as i64),
            Marker::U16 => integer(self.unsigned(2)? as i64),
            Marker::U32 => integer(self.unsigned(4)? as i64),
            Marker::U64 => Token::Number(Number::parse(&self.unsigned(8)?.to_string())?),
            Marker::I8 => integer((self.unsigned(1)? as i8).into()),
            Marker::I16 => integer((self.unsigned(2)? as i16).into()),
            Marker::I32 => integer((self.unsigned(4)? as i32).into()),
            Marker::I64 => integer(self.unsigned(8)? as i64),
            Marker::F32 => Token::Number(Number::from_f64(
                f32::from_bits(self.unsigned(4)? as u32).into(),
            )?),
            Marker::F64 => Token::Number(Number::from_f64(f64::from_bits(self.unsigned(8)?))?),
            Marker::FixStr(length) => Token::Bytes(self.take(length.into())?),
            Marker::Str8 | Marker::Bin8 => Token::Bytes(self.counted(1, 0)?),
            Marker::Str16 | Marker::Bin16 => Token::Bytes(self.counted(2, 0)?),
            Marker::Str32 | Marker::Bin32 => Token::Bytes(self.counted(4, 0)?),
            Marker::FixArray(count) => Token::Array(count.into()),
            Marker::Array16 => Token::Array(self.unsigned(2)? as usize),
            Marker::Array32 => Token::Array(self.unsigned(4)? as usize),
            Marker::FixMap(count) => Token::Map(count.into()),
            Marker::Map16 => Token::Map(self.unsigned(2)? as usize),
            Marker::Map32 => Token::Map(self.unsigned(4)? as usize),
            // An extension's data follows one byte for its kind.
            Marker::FixExt1 => self.take(1 + 1).map(|_| Token::Extension)?,
            Marker::FixExt2 => self.take(1 + 2).map(|_| Token::Extension)?,
            Marker::FixExt4 => self.take(1 + 4).map(|_| Token::Extension)?,
            Marker::FixExt8 => self.take(1 + 8).map(|_| Token::Extension)?,
            Marker::FixExt16 => self.take(1 + 16).map(|_| Token::Extension)?,
            Marker::Ext8 => self.counted(1, 1).map(|_| Token::Extension)?,
            Marker::Ext16 => self.counted(2, 1).map(|_| Token::Extension)?,
            Marker::Ext32 => self.counted(4, 1).map(|_| Token::Extension)?,
            Marker::Reserved => return Err(Mismatch::new("it is not msgpack")),
        })
    }

    /// Reads a length of `width` bytes, and then that many bytes and `more`.
    fn counted(&mut self, width: usize, more: usize) -> Fitted<&'a [u8]> {
        let length = self.unsigned(width)? as usize;
        self.take(length.saturating_add(more))
    }

    fn unsigned(&mut self, width: usize) -> Fitted<u64> {
        let bytes = self.take(width)?.iter();
        Ok(bytes.fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn take(&mut self, count: usize) -> Fitted<&'a [u8]> {
        (self.0.split_off(..count)).ok_or_else(|| Mismatch::new("it ends too soon"))
    }
}

fn text(bytes: &[u8]) -> Fitted<&str> {
    str::from_utf8(bytes).map_err(|_| Mismatch::new("some text is not UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::super::json;
    use super::*;

    fn ty(text: &str) -> Type {
        Type::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn values_have_the_published_encoding() {
        let cases: [(&str, &str, &[u8]); 8] = [
            (r#""number""#, "-200", b"\xd1\xff\x38"),
            (r#""number""#, "0.5", b"\xcb\x3f\xe0\0\0\0\0\0\0"),
            (r#""number""#, "0.1", b"\xa30.1"),
            (
                r#""number""#,
                "9223372036854775808",
                b"\xb39223372036854775808",
            ),
            (r#"["set","string"]"#, r#"["b","a","b"]"#, b"\x92\xa1a\xa1b"),
            (r#"["object",{"a":"bool"}]"#, "{}", b"\x81\xa1a\xc0"),
            (r#""dynamic""#, "null", b"\xc0"),
            (
                r#""dynamic""#,
                r#"{"type":"bool","value":null}"#,
                b"\x92\xc4\x06\"bool\"\xc0",
            ),
        ];
        for (of, text, bytes) in cases {
            let value = json::decode(&text.parse().unwrap(), &ty(of)).unwrap();
            assert_eq!(encode(&value, &ty(of)), bytes, "{text}");
            assert!(decode(bytes, &ty(of)).unwrap() == value, "{text}");
        }
    }

    #[test]
    fn any_extension_is_an_unknown() {
        let list = decode(
            b"\x93\xd4\0\0\xc7\x03\x0c\x81\x01\xc2\xa0",
            &ty(r#"["list","string"]"#),
        );
        let unknown = Value::unknown(&Type::String);
        assert!(list.unwrap().items().unwrap() == [unknown.clone(), unknown, Value::string("")]);
    }

    #[test]
    fn malformed_bytes_are_refused_without_quoting_them() {
        let of = ty(r#"["object",{"a":["map",["list","number"]]}]"#);
        let good = b"\x81\xa1a\x81\xa6secret\x92\x01\xcd\x01\x00";
        assert!(decode(good, &of).is_ok());
        for length in 0..good.len() {
            assert!(decode(&good[..length], &of).is_err());
        }
        let problem = |bytes: &[u8], of: &Type| decode(bytes, of).err().unwrap().0;
        assert_eq!(
            problem(b"\x81\xa1a\x81\xa6secret\xc3", &of),
            "a: expected a list"
        );
        assert_eq!(
            problem(b"\xdd\xff\xff\xff\xff", &ty(r#"["set","bool"]"#)),
            "it ends too soon"
        );
        let deep = b"\x92\xc4\x09\"dynamic\"".repeat(MAX_VALUE_DEPTH + 1);
        assert!(problem(&deep, &Type::Dynamic).contains("levels"));
    }
}
