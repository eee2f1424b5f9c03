//! A second thread, for heavy grading and journalling. On the first, that work would count as other samples' time.

use std::cell::RefCell;
use std::sync::mpsc;

use anyhow::{Context as _, Result};
use tokio::sync::oneshot;

type Task = Box<dyn FnOnce() + Send>;

pub struct Background {
    batches: mpsc::Sender<Vec<Task>>,
    next_batch: RefCell<Vec<Task>>,
}

impl Background {
    /// Nothing waits for the thread to end, so a long task cannot hold up Ctrl-C.
    pub fn start() -> std::io::Result<Self> {
        let (batches, received) = mpsc::channel::<Vec<Task>>();
        // Checks recurse into JSON as deep as the main thread could read it.
        std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
            for task in received.into_iter().flatten() {
                task();
            }
        })?;
        Ok(Self {
            batches,
            next_batch: RefCell::default(),
        })
    }

    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        self.next_batch
            .borrow_mut()
            .push(Box::new(move || drop(answer.send(work()))));
        // Waking a thread costs more than grading a plain sample, so samples that end together share one waking.
        tokio::task::yield_now().await;
        let batch = self.next_batch.take();
        if !batch.is_empty() {
            // If the thread has died, the answer below says so.
            let _ = self.batches.send(batch);
        }
        answered.await.context("grading has crashed")?
    }
}
