//! What a model says of an instruction's results.

use super::operand::{Kind, Operand, show};

/// The results that the manual allows. A model that returns a plain value allows only those bits.
pub enum Expect<T> {
    Exactly(T),
    OneOf(Vec<T>),
    /// The manual leaves it open.
    Any,
    /// What the predicate accepts, and its description for a report.
    SuchThat(String, Box<dyn Fn(T) -> bool>),
}

impl<T: Operand> Expect<T> {
    pub fn such_that(description: impl Into<String>, accepts: impl Fn(T) -> bool + 'static) -> Self {
        Self::SuchThat(description.into(), Box::new(accepts))
    }

    /// A number no further than `tolerance` from the true result.
    pub fn within(tolerance: f64, of: f64) -> Self
    where
        T: Into<f64>,
    {
        Self::such_that(format!("{of:e} ± {tolerance:e}"), move |got| (got.into() - of).abs() <= tolerance)
    }

    /// An expectation for each lane of a packed register.
    pub fn lanes<const N: usize>(lanes: [Self; N]) -> Expect<[T; N]> {
        let description = lanes.each_ref().map(Self::describe).join(" below ");
        Expect::such_that(description, move |got: [T; N]| {
            lanes.iter().zip(got).all(|(lane, got)| lane.allows(got))
        })
    }

    pub fn allows(&self, got: T) -> bool {
        match self {
            Self::Exactly(wanted) => wanted.word() == got.word(),
            Self::OneOf(options) => options.iter().any(|wanted| wanted.word() == got.word()),
            Self::Any => true,
            Self::SuchThat(_, accepts) => accepts(got),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Exactly(wanted) => show(*wanted),
            Self::OneOf(options) => options.iter().copied().map(show).collect::<Vec<_>>().join(" or "),
            Self::Any => "anything".into(),
            Self::SuchThat(description, _) => description.clone(),
        }
    }
}

/// What a model returns: an [`Operand`], an [`Expect`], or a tuple of those with one for each result.
pub trait Results {
    fn kinds() -> Vec<Kind>;
    fn matches(&self, got: &[u64]) -> bool;
    fn wanted(&self) -> String;
}

impl<T: Operand> Results for T {
    fn kinds() -> Vec<Kind> {
        vec![Kind::of::<T>()]
    }

    fn matches(&self, got: &[u64]) -> bool {
        self.word() == got[0]
    }

    fn wanted(&self) -> String {
        show(*self)
    }
}

impl<T: Operand> Results for Expect<T> {
    fn kinds() -> Vec<Kind> {
        T::kinds()
    }

    fn matches(&self, got: &[u64]) -> bool {
        self.allows(T::from_word(got[0]))
    }

    fn wanted(&self) -> String {
        self.describe()
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),+))*) => {$(
        impl<$($name: Results),+> Results for ($($name,)+) {
            fn kinds() -> Vec<Kind> {
                [$($name::kinds()),+].concat()
            }

            fn matches(&self, got: &[u64]) -> bool {
                $(self.$index.matches(&got[$index..]))&&+
            }

            fn wanted(&self) -> String {
                [$(self.$index.wanted()),+].join(", ")
            }
        }
    )*};
}

tuples! { (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }
