#![no_main]

whyoom_fuzz::target!(files);
