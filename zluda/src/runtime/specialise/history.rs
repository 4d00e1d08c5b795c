//! When a kernel has earned another version, and which values have held steady.

/// The launches that no version has fitted.
#[derive(Default)]
pub struct History {
    launches: u64,
    /// How many came before the last decision. The rest are the window.
    decided: u64,
    decisions: u32,
    /// Each quantity's value, and how many launches came before it took that value.
    values: Vec<(u64, u64)>,
}

impl History {
    /// Fewer say little about which values repeat.
    const MIN_LAUNCHES: u64 = 6;
    /// How many times as long as its compile a kernel must have run. It doubles with each decision.
    const PAYBACK: f64 = 2.0;

    pub fn launches(&self) -> u64 {
        self.launches
    }

    fn window(&self) -> u64 {
        self.launches - self.decided
    }

    pub fn add(&mut self, values: impl ExactSizeIterator<Item = u64>) {
        self.values.resize(values.len(), (0, 0));
        for (last, value) in self.values.iter_mut().zip(values).filter(|(last, value)| last.0 != *value) {
            *last = (value, self.launches);
        }
        self.launches += 1;
    }

    pub fn is_hot(&self, launch_seconds: f64, compile_seconds: f64) -> bool {
        let price = compile_seconds * Self::PAYBACK * f64::from(self.decisions).exp2();
        self.window() >= Self::MIN_LAUNCHES && self.window() as f64 * launch_seconds > price
    }

    /// Ends the window, and gives the quantities that were the same throughout its last three quarters. The last
    /// version has to serve for good, so it gets only those that have never changed.
    pub fn take_steady(&mut self, is_last: bool) -> impl Iterator<Item = usize> {
        let since = if is_last { 0 } else { self.decided + self.window() / 4 };
        (self.decided, self.decisions) = (self.launches, self.decisions + 1);
        self.values.iter().enumerate().filter(move |(_, value)| value.1 <= since).map(|(index, _)| index)
    }
}

#[cfg(test)]
mod tests {
    use super::History;

    /// Adds launches until the kernel is hot, and tells how many that took. A compile takes a second.
    fn heat(history: &mut History, launch_seconds: f64, values: impl Fn(u64) -> [u64; 3]) -> u64 {
        let start = history.launches();
        while !history.is_hot(launch_seconds, 1.0) {
            history.add(values(history.launches()).into_iter());
        }
        history.launches() - start
    }

    #[test]
    fn a_kernel_is_hot_once_it_has_run_for_longer_than_it_compiles() {
        assert_eq!(heat(&mut History::default(), 1.0 / 1024.0, |_| [1, 2, 3]), 2049);
        assert_eq!(heat(&mut History::default(), 60.0, |_| [1, 2, 3]), History::MIN_LAUNCHES);
    }

    #[test]
    fn each_decision_costs_twice_the_last() {
        let mut history = History::default();
        for launches in [17, 33, 65] {
            assert_eq!(heat(&mut history, 0.125, |launch| [launch; 3]), launches);
            assert_eq!(history.take_steady(false).count(), 0);
        }
    }

    #[test]
    fn a_counter_is_left_out_and_an_odd_start_is_forgiven() {
        let mut history = History::default();
        heat(&mut history, 0.01, |launch| [launch, launch.min(3), 0]);
        assert_eq!(history.take_steady(false).collect::<Vec<_>>(), [1, 2]);
    }

    #[test]
    fn the_last_version_takes_only_what_never_changed() {
        let mut history = History::default();
        heat(&mut history, 0.01, |_| [1, 7, 0]);
        assert_eq!(history.take_steady(false).count(), 3);
        heat(&mut history, 0.01, |_| [2, 7, 0]);
        assert_eq!(history.take_steady(true).collect::<Vec<_>>(), [1, 2]);
    }
}
