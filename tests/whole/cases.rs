//! Sessions that once broke a promise.

use super::acts::Act::*;
use super::acts::Source::*;
use super::acts::Step::*;
use super::acts::Switch::*;
use super::play;

#[test]
fn a_reload_and_trust_keep_the_system_prompt() {
    play(&[Prompt(vec![]), Reload(vec![Agents]), Prompt(vec![]), Trust, PromptBoth(vec![])]);
}

#[test]
fn the_end_of_a_job_and_a_subfolders_new_instructions_outlast_a_resume() {
    play(&[Prompt(vec![ReadBelow, StartJob]), FinishJob, Reload(vec![Below]), PromptBoth(vec![])]);
}

#[test]
fn a_fork_keeps_the_undo_the_bill_and_an_added_folder() {
    let work = Prompt(vec![ReadBelow, Append(0), Delegate(vec![Write(1)])]);
    play(&[work, AddFolder, Fork, PromptBoth(vec![ReadLarge]), Compact, Fork, Undo, PromptBoth(vec![Stray])]);
}

#[test]
fn a_folder_that_a_new_session_took_over_outlasts_a_resume() {
    play(&[Prompt(vec![]), AddFolder, New, PromptBoth(vec![])]);
}

#[test]
fn a_rewind_keeps_what_a_later_reload_brought() {
    let long = || Prompt(vec![ReadBelow, ReadLarge, ReadLarge]);
    play(&[long(), long(), Flip(Rubric), Reload(vec![Agents, Below]), Rewind(1), PromptBoth(vec![])]);
}

#[test]
fn a_rewind_after_a_kill_leaves_a_subfolders_instructions_behind() {
    play(&[Prompt(vec![ReadBelow, KillRequest]), Rewind(1), PromptBoth(vec![])]);
}

#[test]
fn a_section_that_is_switched_on_after_a_resume_takes_its_old_place() {
    play(&[Prompt(vec![FlipMeanwhile(Skills)]), Flip(Skills), PromptBoth(vec![])]);
}

#[test]
fn the_screen_names_a_sandbox_that_was_chosen_during_the_turn() {
    play(&[Prompt(vec![FlipMeanwhile(Landlock), Stray])]);
}

#[test]
fn a_file_that_is_reloaded_while_it_is_switched_off_outlasts_a_resume() {
    let acts =
        [Flip(Instructions), Prompt(vec![]), Reload(vec![Agents]), Flip(Instructions), PromptBoth(vec![])];
    play(&[&[Prompt(vec![])][..], &acts].concat());
}

#[test]
fn a_quote_knows_the_stubs_that_were_cached_before_a_rewind() {
    play(&[
        Prompt(vec![ReadBelow, ReadLarge]),
        Prompt(vec![Fail]),
        Flip(MaskAlways),
        Prompt(vec![Write(1), ReadLarge, Snoop(true), Remove(0)]),
        Prompt(vec![ReadLarge, Fail, Read(1)]),
        Rewind(1),
        Prompt(vec![Read(2)]),
    ]);
}

#[test]
fn a_change_of_effort_outlasts_a_rewind_a_compaction_and_a_side_question() {
    for model in [1, 2] {
        play(&[
            Prompt(vec![]),
            Model(model),
            Prompt(vec![ReadLarge, FlipMeanwhile(Effort), Fail]),
            SideQuestion,
            Flip(Effort),
            Prompt(vec![Read(0)]),
            Rewind(1),
            PromptBoth(vec![Read(1)]),
            Flip(Effort),
            Compact,
            PromptBoth(vec![]),
        ]);
    }
}

#[test]
fn a_quote_counts_what_a_killed_request_left_unmeasured() {
    play(&[
        Prompt(vec![ReadLarge, KillRequest]),
        Prompt(vec![Fail]),
        Flip(CacheOnFlip),
        Flip(Rubric),
        Prompt(vec![]),
    ]);
}

#[test]
fn a_quote_counts_what_a_side_question_cached_after_a_rewrite() {
    play(&[
        Prompt(vec![Snoop(false), Read(2), Snoop(true), Snoop(false)]),
        Reload(vec![Skill, Measure]),
        Flip(Instructions),
        SideQuestion,
        Trust,
        Prompt(vec![]),
    ]);
}

#[test]
fn undo_stops_once_at_a_killed_turn_that_a_job_follows() {
    play(&[Prompt(vec![Write(0)]), Prompt(vec![KillCommand(2)]), Prompt(vec![StartJob]), Undo, Undo]);
}
