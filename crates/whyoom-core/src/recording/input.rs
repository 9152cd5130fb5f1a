//! A file that is given to `explain`, which may be a recording or a log.

use std::io::{BufReader, Read};

use super::Recording;
use super::format::RecordingError;
use crate::incident::Clues;
use crate::readers::read_text;
use crate::text::{InputError, open};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Log(#[from] InputError),
    #[error(transparent)]
    Recording(#[from] RecordingError),
    #[error("all the files are empty")]
    AllEmpty,
}

impl Clues {
    /// Returns the recording, if the file is one.
    pub fn add_file(
        &mut self,
        name: &str,
        file: impl Read,
    ) -> Result<Option<Recording>, FileError> {
        let file = open(file)?;
        let Some(start) = Recording::find(&file.head) else {
            self.add_log(name, &read_text(file)?);
            return Ok(None);
        };
        let mut file = BufReader::new(file.whole);
        file.read_exact(&mut vec![0; start])
            .map_err(InputError::Unreadable)?;
        let recording = Recording::read(file)?;
        recording.add_to(self);
        Ok(Some(recording))
    }

    /// The same for one file of several, which may be empty, as a log is just after its rotation. Call
    /// [`Self::check_files`] after the last.
    pub fn add_file_among_others(
        &mut self,
        name: &str,
        file: impl Read,
    ) -> Result<Option<Recording>, FileError> {
        match self.add_file(name, file) {
            Err(FileError::Log(InputError::Empty)) => {
                self.add_empty_file(name);
                Ok(None)
            }
            result => result,
        }
    }

    pub fn check_files(&self) -> Result<(), FileError> {
        if self.has_only_empty_files() {
            return Err(FileError::AllEmpty);
        }
        Ok(())
    }
}
