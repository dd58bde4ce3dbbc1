//! Reasoning, retries and the cap, on the full screen.

use super::bill::{bills, priced};
use crate::support::{APIS, Project, Reply, assert_has, assert_lacks, bash, say, wait_for};

#[test]
fn reasoning_streams_and_an_interrupt_drops_it_but_is_billed() {
    for api in APIS {
        let project = Project::new();
        let thinking =
            Reply { reasoning: "Weighing walnuts.".into(), stall_after: Some(3), ..say("Unsent.") };
        project.server.script([thinking, say("Second answer.")]);
        let screen = project.screen(&["-m", &super::scripted(api), "go"]);
        screen.expect("Weighing walnuts.");
        screen.press("esc");
        wait_for("the bill", || !bills(&project).is_empty());
        assert!(bills(&project)[0].is_some_and(|bill| bill.estimated && bill.usage.output_tokens > 0));
        screen.enter("again");
        screen.expect("Second answer.");
        assert_lacks(&project.server.last().raw, "walnuts");
    }
}

#[test]
fn a_retry_counts_down_until_it_is_cancelled() {
    let project = Project::new();
    project.server.script([Reply::error(429, "slow down").header("retry-after", "59"), say("Fresh start.")]);
    let screen = project.screen(&["go"]);
    screen.expect("Retry 1 in 5");
    screen.expect("slow down");
    screen.press("esc");
    screen.expect_gone("Retry 1 in");
    screen.enter("again");
    screen.expect("Fresh start.");
    assert_has(&project.server.last().history(), "again");
}

#[test]
fn the_cap_can_be_raised_to_go_on() {
    let project = priced("max_cost_usd = 0.005");
    project.server.script([bash("true").billed(1000, 0, 0), say("Went on.").billed(1, 0, 0)]);
    let screen = project.screen(&["--yolo", "go"]);
    screen.expect("Spending cap reached");
    assert_eq!(project.server.requests().len(), 1);
    screen.press("enter");
    screen.expect("Went on.");
}

#[test]
fn a_cap_without_a_price_asks_and_the_answer_holds_for_the_session() {
    let project = Project::new();
    project.configure("max_cost_usd = 1");
    project.server.otherwise(|_| say("Went on."));
    let screen = project.screen(&["go"]);
    screen.expect("No price for the cap");
    screen.press("enter");
    screen.expect_gone("No price for the cap");
    screen.enter("/continue");
    screen.expect("No price for the cap");
    assert!(project.server.requests().is_empty());
    screen.press("down");
    screen.press("enter");
    screen.expect("Went on.");
    drop(screen);
    crate::support::wait_for("the session to be free", || {
        project.try_turn(&["-c", "more"], []).code == Some(0)
    });
}
