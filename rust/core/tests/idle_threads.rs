//! In a process of its own, because work is done alone while another test holds the pool's lock.

use flowscore_core::parallel::IdleThreads;
use std::{
    sync::{Mutex, mpsc::channel},
    thread,
    time::Duration,
};

#[test]
fn a_thread_that_becomes_idle_joins_in_and_is_given_back() {
    let (idle, caller) = (IdleThreads::new(0), thread::current().id());
    for first_call in [true, false] {
        let (helped, help) = channel();
        let help = Mutex::new(help);
        let work = |item| {
            let alone = thread::current().id() == caller;
            match item {
                _ if !alone => helped.send(()).unwrap(),
                4 if first_call => idle.add_one(),
                5 => help.lock().unwrap().recv_timeout(Duration::from_secs(60)).unwrap(),
                _ => {}
            }
            (item, alone)
        };
        let (order, alone): (Vec<_>, Vec<_>) = idle.map(3, 0..20, work).into_iter().unzip();
        assert_eq!(order, Vec::from_iter(0..20));
        assert!(alone.contains(&false));
        assert!(!first_call || alone[..5] == [true; 5]);
    }
}
