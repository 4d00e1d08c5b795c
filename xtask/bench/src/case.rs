//! One launch and its right answer, in terms that CUDA and OpenCL share.

use anyhow::{Result, bail, ensure};

pub struct Case {
    /// The problem, for the table.
    pub work: &'static str,
    pub grid: [usize; 3],
    pub block: [usize; 3],
    /// Exactly one is an [`Argument::Output`].
    pub arguments: Vec<Argument>,
    /// The output after one launch.
    pub expected: Expected,
}

/// All data is 32-bit words.
pub enum Argument {
    Scalar(u32),
    Input(Vec<u32>),
    /// With its contents before the launch.
    Output(Vec<u32>),
}

pub enum Expected {
    Exactly(Vec<u32>),
    /// Floats, with their relative tolerance.
    Near(Vec<f32>, f32),
    /// Floats whose terms can cancel, with their absolute tolerance.
    Within(Vec<f32>, f32),
}

/// A case made ready to launch through one API.
pub trait Side {
    fn launch(&mut self) -> Result<()>;
    fn wait(&mut self) -> Result<()>;
    fn write_output(&mut self, words: &[u32]) -> Result<()>;
    fn read_output(&mut self, words: &mut [u32]) -> Result<()>;

    fn launch_and_wait(&mut self) -> Result<()> {
        self.launch()?;
        self.wait()
    }
}

impl Case {
    /// Launches once from the initial state, and compares the output with the host's.
    pub fn check(&self, side: &mut dyn Side) -> Result<()> {
        let outputs = self.arguments.iter().filter_map(|argument| match argument {
            Argument::Output(initial) => Some(initial),
            _ => None,
        });
        let [initial] = outputs.collect::<Vec<_>>()[..] else {
            bail!("a benchmark needs exactly one output")
        };
        let mut output = initial.clone();
        side.write_output(initial)?;
        side.launch_and_wait()?;
        side.read_output(&mut output)?;
        self.expected.compare(&output)
    }
}

impl Expected {
    pub fn compare(&self, output: &[u32]) -> Result<()> {
        let floats = || output.iter().copied().map(f32::from_bits).collect::<Vec<_>>();
        match self {
            Self::Exactly(right) => compare(output, right, |found, right| found == right),
            Self::Near(right, tolerance) => {
                compare(&floats(), right, |found, right| (found - right).abs() <= tolerance * right.abs())
            }
            Self::Within(right, tolerance) => {
                compare(&floats(), right, |found, right| (found - right).abs() <= *tolerance)
            }
        }
    }
}

fn compare<T: Copy + std::fmt::Display>(
    found: &[T],
    right: &[T],
    agree: impl Fn(T, T) -> bool,
) -> Result<()> {
    ensure!(found.len() == right.len(), "the output has {} elements, not {}", found.len(), right.len());
    for (index, (&found, &right)) in found.iter().zip(right).enumerate() {
        ensure!(agree(found, right), "element {index} is {found}, not {right}");
    }
    Ok(())
}

pub fn random_words(seed: u64, count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u32(..)).collect()
}

/// From 1 to 2, so that sums do not cancel.
pub fn random_floats(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 1.0 + random.f32()).collect()
}

pub fn bits(floats: &[f32]) -> Vec<u32> {
    floats.iter().map(|float| float.to_bits()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_missing_or_nan_element_is_noticed() {
        let expected = Expected::Near(vec![1.0, 2.0], 1e-6);
        assert!(expected.compare(&bits(&[1.0, 2.000001])).is_ok());
        for wrong in [&[1.0, 2.001][..], &[1.0], &[1.0, f32::NAN]] {
            assert!(expected.compare(&bits(wrong)).is_err(), "{wrong:?}");
        }
        assert!(Expected::Exactly(vec![1, 2]).compare(&[1, 3]).is_err());
    }
}
