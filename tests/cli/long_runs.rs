//! `--resume`, `rescore`, shards and `merge`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;

use crate::compare::with_baseline;
use crate::faults::numbered;
use crate::support::project::BINARY;
use crate::support::{Mock, Outcome, Project, Reply, Request, wait_until};

/// Right, except for ids that end in 3.
fn mostly_right(request: &Request) -> Reply {
    Reply::answer(&if request.message().ends_with('3') {
        "wrong".into()
    } else {
        format!("[{}]", request.message())
    })
}

fn timeless(mut rows: Vec<Value>) -> Vec<Value> {
    rows.iter_mut()
        .for_each(|row| (row["started_at"], row["duration_ms"]) = Default::default());
    rows
}

/// The messages whose samples are whole in a journal other than that of `finished`.
fn journalled(project: &Project, finished: &str) -> Vec<String> {
    let journals = project
        .files(".eval")
        .into_iter()
        .filter(|file| file.ends_with("samples.jsonl") && !file.to_str().unwrap().contains(finished));
    let text: String = journals.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    text.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| {
            serde_json::from_str::<Value>(line).unwrap()["row"]["id"]
                .as_str()
                .unwrap()[2..]
                .to_owned()
        })
        .collect()
}

#[test]
fn fifty_kills_lose_nothing_and_repeat_nothing() {
    let mock = Mock::start(|request| mostly_right(request).after(8));
    let project = numbered(
        &format!("{}\nconcurrency: 4\ngate: {{min_pass_rate: 0.9}}", mock.agent()),
        1000,
    );
    project.run("--run-id r").exits(0);
    let (unbroken, archived) = (timeless(project.rows()), project.read("results/runs/r.json"));
    let finished = project.results()["execution_id"].as_str().unwrap().to_owned();

    let mut random = fastrand::Rng::with_seed(1);
    let mut marks = Vec::new();
    for kill in 0..50 {
        marks.push((mock.count(), journalled(&project, &finished)));
        let (mut child, until) = (
            project.spawn(if kill == 0 { "--run-id r" } else { "--run-id r --resume" }),
            mock.count() + random.usize(1..12),
        );
        // Every fourth kill falls in start-up, rather than among the samples.
        match kill % 4 {
            3 => std::thread::sleep(std::time::Duration::from_millis(random.u64(..40))),
            _ => wait_until("more samples are asked for", || mock.count() >= until),
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(project.results()["verdict"], "incomplete");
        assert_eq!(project.read("results/runs/r.json"), archived);
    }
    marks.push((mock.count(), journalled(&project, &finished)));
    project.run("--run-id r --resume").exits(0);
    assert_eq!(timeless(project.rows()), unbroken);
    let asked: Vec<String> = mock.requests().iter().map(Request::message).collect();
    for (since, done) in marks {
        let done: std::collections::HashSet<String> = done.into_iter().collect();
        assert!(asked[since..].iter().all(|message| !done.contains(message)));
    }
}

#[test]
fn a_full_disk_and_a_torn_line_lose_nothing_that_was_finished() {
    let mock = Mock::start(mostly_right);
    let project = numbered(
        &format!("{}\nconcurrency: 1\ngate: {{min_pass_rate: 0.9}}", mock.agent()),
        100,
    );
    // A limit on file size makes a write fail part way through, as a full disk does.
    let script = format!("trap '' XFSZ; ulimit -f 21; exec {BINARY} --run-id r");
    Outcome::from(project.program("sh").args(["-c", &script]).output().unwrap())
        .exits(3)
        .says("cannot write .eval")
        .says("--resume");
    let (kept, asked) = (journalled(&project, "none").len(), mock.count());
    assert!(kept > 5 && project.results()["verdict"] == "incomplete");
    project.run("show r n/0").exits(0).says("answer │ [0]");
    project.run("--run-id r --resume").exits(0).says("90 of 100");
    assert_eq!(
        (mock.count() - asked, journalled(&project, "none").len()),
        (100 - kept, 100)
    );
}

#[test]
fn resume_takes_errored_samples_again_unless_the_suite_changed() {
    let mock = Mock::start(|request| {
        if request.number == 2 {
            Reply::status(400)
        } else {
            mostly_right(request)
        }
    });
    let settings = format!("{}\ngate: {{min_pass_rate: 0.8}}", mock.agent());
    let project = numbered(&settings, 5);
    project.run("--run-id r --concurrency 1").exits(3);
    project
        .run("--run-id r --resume --repeat 2")
        .exits(2)
        .says("the repeat counts differ");
    project
        .suite(&settings.replace("model: m", "model: other"))
        .run("--run-id r --resume")
        .exits(2)
        .says("the agent settings differ");
    project
        .suite(&format!("{settings}\nexpect: {{tools: []}}"))
        .run("--run-id r --resume")
        .exits(2)
        .says("the cases differ");
    project
        .suite(&settings)
        .run("--run-id r --resume")
        .exits(0)
        .says("expected │ [3]");
    assert_eq!(mock.count(), 6);
}

#[test]
fn two_runs_share_a_folder_but_not_a_name() {
    let go = Arc::new(AtomicBool::new(false));
    let released = go.clone();
    let mock = Mock::start(move |request| {
        wait_until("both runs are under way", || released.load(SeqCst));
        mostly_right(request)
    });
    let project = numbered(&mock.agent(), 1);
    let children = ["--run-id a", "--run-id b"].map(|arguments| project.spawn(arguments));
    wait_until("both have asked", || mock.count() == 2);
    project.run("--run-id a").exits(2).says("already running");
    go.store(true, SeqCst);
    for child in children {
        Outcome::from(child).exits(0);
    }
    project.run("compare a b").exits(0);
}

#[test]
fn rescore_grades_anew_and_names_what_it_cannot() {
    let mock = Mock::start(|request| Reply::answer(&request.message()).after(3));
    let file = |message: &str, text: &str| {
        format!(
            "- {{id: a, turns: {{user: hi, expect: {{contains: {text}}}}}}}\n- {{id: b, turns: {{user: {message}, expect: {{contains: h}}}}}}"
        )
    };
    let project = Project::with(&mock.agent(), &file("ho", "hi"));
    project.run("--run-id old").exits(0);
    let before = project.row("a");
    project
        .write("s.yaml", file("ho", "bye"))
        .run("rescore old --run-id new")
        .exits(1)
        .says("actual │ hi");
    assert!(
        ["usage", "started_at", "duration_ms"]
            .iter()
            .all(|key| project.row("a")[key] == before[key])
            && project.row("a")["digest"] != before["digest"]
    );
    project
        .write("s.yaml", file("hum", "hi"))
        .run("rescore new --run-id new")
        .exits(3)
        .says("only a run can grade them: b");
    assert_eq!(mock.count(), 2);
    project.run("--run-id new --resume").exits(0);
    assert_eq!(mock.count(), 3);
    std::fs::remove_dir_all(project.path(".eval")).unwrap();
    project
        .run("rescore old --run-id new")
        .exits(2)
        .says("is not in .eval/");
    project.run("show old").exits(0).says("no conversations to show");
}

fn shard_files(indices: &[usize]) -> String {
    indices
        .iter()
        .map(|index| format!(" results/shards/r.{index}-of-4.json"))
        .collect()
}

#[test]
fn four_shards_merge_into_the_run_that_one_process_gives() {
    let mock = Mock::start(mostly_right);
    for (minimum, code) in [(0.9, 0), (0.91, 1)] {
        let project = numbered(
            &format!("{}\nrepeat: 3\ngate: {{min_pass_rate: {minimum}}}", mock.agent()),
            50,
        );
        project.run("--run-id whole").exits(code);
        let whole = project.results();
        let shards = [1, 2, 3, 4].map(|index| project.spawn(&format!("--run-id r --shard {index}/4")));
        for child in shards {
            Outcome::from(child).exits(0).says("SHARD r");
        }
        assert_eq!(
            [1, 2, 3, 4].map(|index| project.json(shard_files(&[index]).trim())["expected_case_samples"].clone()),
            [38, 38, 37, 37]
        );

        project.run(&format!("merge{}", shard_files(&[3, 1, 4, 2]))).exits(code);
        assert_eq!(
            timeless(project.rows()),
            timeless(whole["cases"].as_array().unwrap().clone())
        );
        assert_eq!(project.results()["reasons"], whole["reasons"]);
        project.run("show r n/3").exits(0).says("answer │ wrong");
    }
}

#[test]
fn merge_refuses_missing_doubled_and_mismatched_shards() {
    let project = numbered(&Mock::start(mostly_right).agent(), 3);
    (1..=4).for_each(|index| drop(project.run(&format!("--run-id r --shard {index}/4")).exits(0)));
    project.run("--run-id whole").exits(0);
    let three = shard_files(&[1, 2, 3]);
    project
        .run(&format!("merge{three}"))
        .exits(2)
        .says("shards are missing: 4/4");
    assert_eq!(project.results()["verdict"], "incomplete");
    project
        .run(&format!("merge{}", shard_files(&[1, 2, 3, 4, 2])))
        .exits(2)
        .says("2/4 is given twice");
    project
        .run(&format!("merge{three} results/runs/whole.json"))
        .exits(2)
        .says("is not a shard");
    for (flags, difference) in [
        ("--run-id q --shard 4/4", "run ids"),
        ("--run-id r --shard 4/5", "shard counts"),
        ("--run-id r --shard 4/4 --repeat 2", "repeat counts"),
        ("--run-id r --shard 4/4 --scenario n/1", "cases"),
    ] {
        project.run(&format!("{flags} --output odd.json")).exits(0);
        project
            .run(&format!("merge{three} odd.json"))
            .exits(2)
            .says(&format!("their {difference} differ"));
    }
    project
        .run("compare whole odd.json")
        .exits(2)
        .says("merge the shards first");
}

#[test]
fn a_shard_that_settles_the_gate_fails_at_once() {
    numbered(&Mock::start(mostly_right).agent(), 4)
        .run("--shard 4/4")
        .exits(1);
}

#[test]
fn merge_samples_a_broken_case_again() {
    let (project, mock) = with_baseline(3, "", |case, _| case == 7);
    (1..=4).for_each(|index| drop(project.run(&format!("--run-id r --shard {index}/4")).exits(0)));
    project
        .run(&format!("merge --baseline base{}", shard_files(&[1, 2, 3, 4])))
        .exits(1)
        .says("cases broke: n/7");
    assert_eq!(mock.count(), 144);
}

#[test]
fn resume_does_not_reach_back_past_an_attempt_that_never_began() {
    let mock = Mock::start(|request| {
        if request.number == 0 {
            mostly_right(request)
        } else {
            Reply::answer("wrong")
        }
    });
    let project = numbered(&mock.agent(), 1);
    project.run("--run-id r").exits(0);
    project.run("--run-id r --tag nope").exits(2);
    project
        .run("--run-id r --resume")
        .exits(1)
        .says("starts from the beginning");
}

#[test]
fn every_kind_of_later_attempt_retires_an_old_pass() {
    let project = numbered(&Mock::start(mostly_right).agent(), 2);
    project.run("--run-id base").exits(0);
    for (arguments, capture) in [
        ("--run-id r --repeat 0", ""),
        ("--run-id r", "yes"),
        ("--run-id r --shard 1/2", ""),
        ("rescore base --run-id r --suite nope.yaml", ""),
    ] {
        project.run("--run-id r").exits(0);
        project
            .command(arguments)
            .env("EVAL_CAPTURE_CONTENT", capture)
            .output()
            .unwrap();
        project.run("compare base r").exits(2).says("did not finish");
    }
    project.run("--run-id r --shard 2/2").exits(0);
    project.run("--run-id r --shard 2/2 --repeat 0").exits(2);
    project
        .run("merge results/shards/r.1-of-2.json results/shards/r.2-of-2.json")
        .exits(2);
}

#[test]
fn journals_that_are_still_needed_are_kept() {
    let mock = Mock::start(|request| {
        if request.number == 0 {
            Reply::status(400)
        } else {
            mostly_right(request)
        }
    });
    let project = numbered(&mock.agent(), 3);
    project.run("--run-id wide").exits(3);
    project.run("--run-id wide --scenario n/1").exits(2).says("more cases");

    (1..=4).for_each(|index| drop(project.run(&format!("--run-id r --shard {index}/4")).exits(0)));
    project.run(&format!("merge{}", shard_files(&[1, 2, 3, 4]))).exits(0);
    project.run("--run-id r --shard 1/4").exits(0);
    project.run("rescore results/runs/r.json --run-id again").exits(0);
}

#[test]
fn a_record_without_its_credential_is_never_graded_anew() {
    let mock = Mock::start(|request| Reply::answer(&request.headers["authorization"]));
    let settings = format!(
        "agent: {{type: openai, url: '{}', model: m, api_key: test-key}}\nexpect: {{forbidden_output: test-key}}",
        mock.url
    );
    let project = Project::with(&settings, "{id: test-key-rotation, turns: {user: hi}}");
    project.run("--run-id r").exits(1);
    project.run("--run-id r --resume").exits(1).says("0 of 1 sample");
    project.run("rescore r --run-id same").exits(1);
    project
        .suite(&settings.replace("output: test-key", "output: est-ke"))
        .run("rescore r --run-id new")
        .exits(3);
}
