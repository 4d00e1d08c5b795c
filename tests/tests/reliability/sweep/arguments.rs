//! For each parameter, a value that lets a call get far, and those that are wrong.

use zluda_tests::get;

use super::objects::{IMAGE, Kind, NAME, Objects, do_nothing};
use super::table::{Function, Parameter, Word};

/// More than any struct that an implemented function takes.
const ROOM: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Sound,
    Null,
    /// A pointer to null pointers or handles.
    ToNull,
    Stale,
    Invented(Word),
    /// A live handle of another kind.
    Mistyped,
}

impl Value {
    pub fn wrong_for(parameter: &Parameter) -> Vec<Self> {
        const UNKNOWN: [Value; 4] = [
            Value::Stale,
            Value::Invented(0x7ead_beef_0008),
            Value::Invented(Word::MAX - 9),
            Value::Mistyped,
        ];
        match Shape::of(parameter) {
            Shape::Handle(_) => [&[Self::Null], &UNKNOWN[..]].concat(),
            Shape::Handles(_) => [&[Self::Null, Self::ToNull], &UNKNOWN[..2]].concat(),
            Shape::Device => vec![Self::Invented(77), Self::Invented(-77i64 as Word)],
            Shape::Pointers { on_host: true } => vec![Self::Null, Self::ToNull],
            Shape::Pointers { .. } | Shape::Data | Shape::Callback => vec![Self::Null],
            Shape::Number if parameter.spelling == "usize" => vec![Self::Invented(Word::MAX - 9)],
            Shape::Number => Vec::new(),
        }
    }

    /// Null may mean a default, and what a pointer leads to may be a result.
    pub fn must_be_refused(self, parameter: &Parameter) -> bool {
        matches!(Shape::of(parameter), Shape::Handle(_) | Shape::Device)
            && !matches!(self, Self::Sound | Self::Null)
    }
}

enum Shape {
    Handle(Kind),
    Handles(Kind),
    Device,
    Pointers { on_host: bool },
    Data,
    Callback,
    Number,
}

impl Shape {
    fn of(parameter: &Parameter) -> Self {
        let (spelling, type_name) = (parameter.spelling, (parameter.type_name)());
        let is_device = spelling == "CUdevice"
            || spelling == "c_int" && parameter.name.to_lowercase().ends_with("device");
        match Kind::of(parameter) {
            Some(kind) if parameter.pointee_bytes == Some(size_of::<Word>()) => Self::Handles(kind),
            Some(kind) => Self::Handle(kind),
            _ if is_device => Self::Device,
            _ if type_name.contains("fn(") && parameter.pointee_bytes.is_none() => Self::Callback,
            // cuBLAS's lists are read by kernels, whose stray accesses nothing checks.
            _ if spelling.matches('*').count() == 2 => {
                Self::Pointers { on_host: !parameter.name.ends_with("rray") && type_name.starts_with("*mut") }
            }
            _ if spelling.ends_with(" CUdeviceptr") => Self::Pointers { on_host: true },
            _ if parameter.pointee_bytes.is_some() || spelling == "CUdeviceptr" => Self::Data,
            _ => Self::Number,
        }
    }
}

/// Makes the arguments of one function, in the current context.
pub struct Arguments<'a> {
    function: &'a Function,
    objects: Objects<'a>,
    /// For each parameter, memory that both the host and the device can use.
    rooms: Vec<*mut u8>,
    stale: Vec<Option<Option<Word>>>,
}

impl<'a> Arguments<'a> {
    pub fn new(library: &'a libloading::Library, function: &'a Function) -> Self {
        let count = function.parameters.len();
        let rooms = (0..=count).map(|_| get!(|start| cuMemHostAlloc(start, ROOM, 0)).cast()).collect();
        Self { function, objects: Objects::new(library, function.symbol), rooms, stale: vec![None; count] }
    }

    /// Sizes, counts and enums are all `number`. The result is `None` if there is no such value.
    pub fn make(&mut self, values: &[Value], number: Word) -> Option<Vec<Word>> {
        // A stale handle is made last, for a texture's number is used again.
        for kind in self.function.parameters.iter().filter_map(Kind::of) {
            self.objects.live(kind);
        }
        values.iter().enumerate().map(|(index, &value)| self.one(index, value, number)).collect()
    }

    fn one(&mut self, index: usize, value: Value, number: Word) -> Option<Word> {
        let parameter = &self.function.parameters[index];
        let name = parameter.name.to_lowercase();
        let first = match (Shape::of(parameter), value) {
            (_, Value::Null) => return Some(0),
            (_, Value::ToNull) => 0,
            (Shape::Handle(kind), _) => return self.handle(index, kind, value),
            (Shape::Handles(kind), _) => self.handle(index, kind, value)?,
            (Shape::Device | Shape::Number, Value::Invented(word)) => return Some(word),
            (Shape::Device, _) => return Some(0),
            (Shape::Callback, _) => return Some(do_nothing as *const () as Word),
            // A stream that waited for the value would wait for ever.
            (Shape::Number, _) if name.contains("flags") || name == "value" => return Some(0),
            (Shape::Number, _) if name.ends_with("dim") || ["grid", "block"].contains(&&*name) => {
                return Some(number << 32 | number);
            }
            (Shape::Number, _) => return Some(number),
            (Shape::Pointers { .. }, _) if name == "extra" => return Some(0),
            (Shape::Pointers { .. }, _) => self.fill(self.rooms.len() - 1, &[]),
            (Shape::Data, _) if ["image", "code", "fatcubin"].contains(&&*name) => {
                return Some(IMAGE.as_ptr() as Word);
            }
            (Shape::Data, _) if parameter.spelling == "*const c_char" => return Some(NAME.as_ptr() as Word),
            (Shape::Data, _)
                if ["usize", "i32", "u32", "i64"]
                    .iter()
                    .any(|integer| (parameter.type_name)().ends_with(integer)) =>
            {
                number
            }
            (Shape::Data, _) => 0,
        };
        Some(self.fill(index, &first.to_ne_bytes()))
    }

    fn handle(&mut self, index: usize, kind: Kind, value: Value) -> Option<Word> {
        match value {
            Value::Invented(word) => Some(word),
            Value::Stale => *self.stale[index].get_or_insert_with(|| self.objects.stale(kind)),
            Value::Mistyped => {
                Some(self.objects.live(if kind == Kind::Event { Kind::Graph } else { Kind::Event }))
            }
            _ => Some(self.objects.live(kind)),
        }
    }

    /// Returns the address of a room that holds these bytes, and then zeros.
    fn fill(&self, index: usize, bytes: &[u8]) -> Word {
        let room = self.rooms[index];
        // SAFETY: the room lives as long as the context, and is larger than the bytes.
        unsafe {
            room.write_bytes(0, ROOM);
            room.copy_from(bytes.as_ptr(), bytes.len());
        }
        room as Word
    }
}
