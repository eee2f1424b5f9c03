//! Holds one conversation with the agent.

use super::{Runner, simulate};
use crate::agent::{Call, Session};
use crate::conversation::{Conversation, Event, Fault, Input, TraceParent, Turn};
use crate::suite::{Case, Dialogue};

impl Runner<'_> {
    /// The conversation as far as it got, and its session, still open.
    pub(super) async fn converse(&self, case: &Case, call: &Call) -> (Conversation, Option<Box<dyn Session>>) {
        let opening = call.within(
            self.suite.timeout + self.suite.agent.start_up_time(),
            self.agent.clone().open(&case.setup, call),
        );
        let mut session = match opening.await {
            Ok(session) => session,
            Err(fault) => {
                return (
                    Conversation {
                        fault: Some(fault),
                        ..Conversation::default()
                    },
                    None,
                );
            }
        };
        let mut conversation = Conversation {
            turns: Vec::with_capacity(case.steps().len()),
            ..Conversation::default()
        };
        conversation.fault = self
            .play(&case.dialogue, &mut *session, &mut conversation, call)
            .await
            .err();
        conversation.id = session.id().map(str::to_owned);
        (conversation, Some(session))
    }

    async fn play(
        &self,
        dialogue: &Dialogue,
        session: &mut dyn Session,
        conversation: &mut Conversation,
        call: &Call,
    ) -> Result<(), Fault> {
        match dialogue {
            Dialogue::Scripted(steps) => {
                for step in steps {
                    // Grading turns a conversation that stops here into a failure.
                    if matches!(step.input, Input::Approve(_)) && !session.awaits_approval() {
                        break;
                    }
                    self.take_turn(&step.input, step.follow_up.as_ref(), session, conversation, call)
                        .await?;
                }
            }
            Dialogue::Simulated(user) => {
                let model = self
                    .simulator
                    .as_ref()
                    .ok_or_else(|| Fault::ungradable("the suite has no `simulator`"))?;
                while let Some(input) = Box::pin(simulate::next_input(
                    model,
                    user,
                    &conversation.turns,
                    session.awaits_approval(),
                ))
                .await?
                {
                    self.take_turn(&input, None, session, conversation, call).await?;
                }
            }
        }
        Ok(())
    }

    async fn take_turn(
        &self,
        input: &Input,
        follow_up: Option<&String>,
        session: &mut dyn Session,
        conversation: &mut Conversation,
        call: &Call,
    ) -> Result<(), Fault> {
        let mut turn = Turn::new(input.clone());
        turn.traceparent =
            (self.receiver.is_some() || self.suite.agent.connection.traceparent).then(TraceParent::random);
        self.receiver
            .iter()
            .zip(turn.traceparent)
            .for_each(|(receiver, parent)| receiver.expect(parent));

        call.restart(turn.traceparent);
        let exchange = async {
            session.send(input, &mut turn, call).await?;
            let Some(text) = follow_up else { return Ok(()) };
            turn.events.push(Event::User(text.clone()));
            session.send(&Input::User(text.clone()), &mut turn, call).await
        };
        let outcome = call.within(self.suite.timeout, exchange).await;
        turn.duration_us = call.elapsed().as_micros() as u64;
        tracing::info!(
            turn = conversation.turns.len() + 1,
            trace_id = turn.traceparent.map(|parent| format!("{:032x}", parent.trace_id)),
            span_id = turn.traceparent.map(|parent| format!("{:016x}", parent.span_id)),
            duration_ms = turn.duration_us / 1000,
            error = outcome
                .as_ref()
                .err()
                .map(|fault| crate::privacy::mask(&fault.message).into_owned()),
            "turn ended"
        );
        match outcome {
            Ok(()) => {
                self.outage.borrow_mut().answered();
                conversation.turns.push(turn);
            }
            Err(_) => conversation.broken_turn = Some(turn.into()),
        }
        outcome
    }
}
