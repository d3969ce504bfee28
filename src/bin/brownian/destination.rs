//! Where a command's lines of results go: to `--out`, or else to stdout.

use std::path::Path;

use anyhow::Result;
use brownian::io::Output;

use crate::console::Console;

pub struct Destination(Option<Output>);

impl Destination {
    pub fn new(out: Option<&Path>) -> Result<Self> {
        Ok(Self(out.map(Output::create).transpose()?))
    }

    /// Opens or creates a log, to write at its end.
    pub fn open_append(path: &Path) -> Result<Self> {
        Ok(Self(Some(Output::open_append(path)?)))
    }

    pub fn write(&mut self, text: &str, console: &Console) -> Result<()> {
        match &mut self.0 {
            Some(file) => Ok(file.append(text.as_bytes())?),
            None => console.write(text),
        }
    }

    pub fn line(&mut self, text: String, console: &Console) -> Result<()> {
        self.write(&(text + "\n"), console)
    }

    /// Passes on what has been written.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.0.as_mut().map_or(Ok(()), Output::flush)?)
    }

    /// Fails as a write would if the reader has gone, as there may be nothing to write for a long time.
    pub fn check_reader(&self) -> Result<()> {
        #[cfg(unix)]
        {
            use rustix::event::{PollFd, PollFlags, Timespec, poll};
            use std::os::fd::AsFd;

            let stdout = std::io::stdout();
            let target = self.0.as_ref().map_or(stdout.as_fd(), AsFd::as_fd);
            let mut asked = [PollFd::new(&target, PollFlags::OUT)];
            if poll(&mut asked, Some(&Timespec::default())).is_ok()
                && asked[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
            {
                return Err(std::io::Error::from(std::io::ErrorKind::BrokenPipe).into());
            }
        }
        Ok(())
    }

    /// Without this, an earlier file of the name stays as it was.
    pub fn finish(self) -> Result<()> {
        Ok(self.0.map_or(Ok(()), Output::commit)?)
    }
}
