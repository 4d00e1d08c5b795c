//! An instruction whose modifiers are consumed as they are understood, in whatever order they were written.

use std::ops::Range;

use super::Result;
use crate::Error;
use crate::syntax::ast::{self, Modifier, Opcode, Operand, ScalarType, Spanned, StateSpace, Word};

type Operands<'a, const N: usize> = &'a [Spanned<Operand>; N];

pub struct Instruction<'a> {
    pub opcode: Opcode,
    pub operands: &'a [Spanned<Operand>],
    remaining: Vec<Spanned<Modifier>>,
    /// Modifiers that count as written, but need not be taken.
    implied: Vec<Word>,
}

impl<'a> Instruction<'a> {
    pub fn new(ast: &'a ast::Instruction, implied: Vec<Word>) -> Self {
        Self { opcode: ast.opcode, operands: &ast.operands, remaining: ast.modifiers.clone(), implied }
    }

    /// Fails if a modifier has not been taken.
    pub fn finish(&self) -> Result {
        let Some(modifier) = self.remaining.first() else { return Ok(()) };
        let message = format!("`{}` is not supported on this form of `{}`", modifier.node, self.opcode);
        Err(Error::unsupported(message).at(modifier.span))
    }

    /// Takes the first modifier that `select` has a meaning for.
    pub fn take_with<T>(&mut self, select: impl Fn(Modifier) -> Option<T>) -> Option<T> {
        let mut remaining = self.remaining.iter().enumerate();
        let written = remaining.find_map(|(index, modifier)| Some((index, select(modifier.node)?)));
        let Some((index, meaning)) = written else {
            return self.implied.iter().find_map(|&word| select(Modifier::Word(word)));
        };
        self.remaining.remove(index);
        Some(meaning)
    }

    pub fn flag(&mut self, word: Word) -> bool {
        self.one_of(&[word]).is_some()
    }

    pub fn one_of(&mut self, words: &[Word]) -> Option<Word> {
        self.take_with(|modifier| words.iter().copied().find(|&word| modifier == Modifier::Word(word)))
    }

    /// Takes one of the words, and returns what it stands for.
    pub fn choice<T: Copy>(&mut self, meanings: &[(Word, T)]) -> Option<T> {
        self.take_with(|modifier| {
            Some(meanings.iter().find(|(word, _)| modifier == Modifier::Word(*word))?.1)
        })
    }

    /// Takes one of the words, which the instruction cannot do without.
    pub fn require(&mut self, words: &[Word]) -> Result<Word> {
        self.one_of(words).ok_or_else(|| self.lacks(words))
    }

    pub fn require_choice<T: Copy>(&mut self, meanings: &[(Word, T)]) -> Result<T> {
        self.choice(meanings)
            .ok_or_else(|| self.lacks(&meanings.iter().map(|&(word, _)| word).collect::<Vec<_>>()))
    }

    fn lacks(&self, options: &[impl ToString]) -> Error {
        let options: Vec<_> = options.iter().map(ToString::to_string).collect();
        Error::invalid(format!("`{}` needs one of {}", self.opcode, options.join(" ")))
    }

    /// The next type, which stays to be taken.
    pub fn peek_type(&self) -> Option<ScalarType> {
        self.remaining.iter().find_map(|modifier| as_type(modifier.node))
    }

    /// Takes the next type, which must be among those allowed.
    pub fn ty(&mut self, allowed: &[ScalarType]) -> Result<ScalarType> {
        match self.take_with(as_type) {
            Some(ty) if allowed.contains(&ty) => Ok(ty),
            Some(ty) => {
                Err(Error::unsupported(format!("`{ty}` is not supported on this form of `{}`", self.opcode)))
            }
            None => Err(self.lacks(allowed)),
        }
    }

    /// Takes the state space, which without its `::` qualifier must be among those allowed.
    pub fn space_among(&mut self, allowed: &[StateSpace]) -> Result<Option<StateSpace>> {
        match self
            .take_with(|modifier| if let Modifier::Space(space) = modifier { Some(space) } else { None })
        {
            Some(space) if space == StateSpace::SharedCluster || !allowed.contains(&space.base()) => {
                Err(Error::unsupported(format!("`{space}` is not supported on `{}`", self.opcode)))
            }
            space => Ok(space),
        }
    }

    /// The length of the vector, which is 1 for a scalar.
    pub fn vector(&mut self) -> usize {
        let length = |modifier| if let Modifier::Vector(length) = modifier { Some(length) } else { None };
        self.take_with(length).map_or(1, usize::from)
    }

    /// The operands, of which there must be exactly `N`.
    pub fn operands<const N: usize>(&self) -> Result<Operands<'a, N>> {
        self.operands.try_into().map_err(|_| self.wrong_count(N..N + 1))
    }

    /// Like [`operands`](Self::operands), for a count that depends on the modifiers.
    pub fn exactly(&self, count: usize) -> Result<&'a [Spanned<Operand>]> {
        if self.operands.len() == count { Ok(self.operands) } else { Err(self.wrong_count(count..count + 1)) }
    }

    /// The first `N` operands, and one more that is optional.
    pub fn operands_and_optional<const N: usize>(
        &self,
    ) -> Result<(Operands<'a, N>, Option<&'a Spanned<Operand>>)> {
        match self.operands.split_first_chunk() {
            Some((required, rest @ ([] | [_]))) => Ok((required, rest.first())),
            _ => Err(self.wrong_count(N..N + 2)),
        }
    }

    fn wrong_count(&self, counts: Range<usize>) -> Error {
        let counts: Vec<_> = counts.map(|count| count.to_string()).collect();
        Error::invalid(format!(
            "`{}` takes {} operands here, not {}",
            self.opcode,
            counts.join(" or "),
            self.operands.len()
        ))
    }
}

fn as_type(modifier: Modifier) -> Option<ScalarType> {
    if let Modifier::Type(ty) = modifier { Some(ty) } else { None }
}
