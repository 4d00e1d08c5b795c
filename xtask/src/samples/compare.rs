//! A file that a sample writes, beside the one that NVIDIA's hardware made.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Comparison {
    made: String,
    /// A file in the sample's `data`.
    reference: String,
    /// Whether the files hold `f32` values. Otherwise they hold bytes, as images do.
    floats: bool,
    /// How many values count, if the rest is memory that the sample never wrote.
    first: Option<usize>,
    /// How far a value may lie from the reference.
    within: f32,
    /// The share of values that may lie further off.
    outliers: f64,
}

impl Comparison {
    pub fn check(&self, folder: &Path) -> Result<()> {
        let read = |file: &Path| fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        let (made, reference) =
            (read(&folder.join(&self.made))?, read(&folder.join("data").join(&self.reference))?);
        self.check_contents(&made, &reference)
            .with_context(|| format!("{} is not like data/{}", self.made, self.reference))
    }

    fn check_contents(&self, made: &[u8], reference: &[u8]) -> Result<()> {
        let (mut made, reference) = (self.values(made), self.values(reference));
        ensure!(made.len() == reference.len(), "it has {} values, not {}", made.len(), reference.len());
        made.truncate(self.first.unwrap_or(usize::MAX));
        let distances = made.iter().zip(&reference).map(|(made, reference)| (made - reference).abs());
        let off: Vec<_> = distances.filter(|distance| distance.is_nan() || *distance > self.within).collect();
        ensure!(
            off.len() as f64 <= self.outliers * made.len() as f64,
            "{} of {} values are off by more than {}, and one by {}",
            off.len(),
            made.len(),
            self.within,
            off.iter().copied().fold(0.0, f32::max)
        );
        Ok(())
    }

    fn values(&self, file: &[u8]) -> Vec<f32> {
        if self.floats {
            file.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
        } else {
            without_header(file).iter().copied().map(f32::from).collect()
        }
    }
}

/// Programs lay out an image's header differently. It ends with the greatest value of a pixel.
fn without_header(file: &[u8]) -> &[u8] {
    const END: &[u8] = b"\n255\n";
    let is_image = file.starts_with(b"P5\n") || file.starts_with(b"P6\n");
    let end = is_image.then(|| file.windows(END.len()).position(|bytes| bytes == END)).flatten();
    end.map_or(file, |end| &file[end + END.len()..])
}

#[cfg(test)]
mod tests {
    use super::Comparison;

    #[test]
    fn only_the_stated_share_of_values_may_be_off() {
        let comparison = Comparison { within: 1.0, outliers: 0.25, ..Comparison::default() };
        assert!(comparison.check_contents(&[1, 3, 9, 4], &[1, 2, 3, 4]).is_ok());
        assert!(comparison.check_contents(&[1, 4, 9, 4], &[1, 2, 3, 4]).is_err());
        assert!(comparison.check_contents(&[1, 2, 3], &[1, 2, 3, 4]).is_err());
    }

    #[test]
    fn headers_and_unwritten_values_do_not_count() {
        let comparison = Comparison { first: Some(1), ..Comparison::default() };
        assert!(comparison.check_contents(b"P5\n2\n1\n255\nab", b"P5\n# GIMP\n2 1\n255\nac").is_ok());
        assert!(comparison.check_contents(b"P5\n2\n1\n255\nab", b"P5\n# GIMP\n2 1\n255\nbb").is_err());
    }

    #[test]
    fn nan_is_near_nothing() {
        let comparison = Comparison { floats: true, within: 1e9, ..Comparison::default() };
        assert!(comparison.check_contents(&2f32.to_le_bytes(), &1f32.to_le_bytes()).is_ok());
        assert!(comparison.check_contents(&f32::NAN.to_le_bytes(), &1f32.to_le_bytes()).is_err());
    }
}
