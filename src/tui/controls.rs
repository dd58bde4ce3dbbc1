//! The one way for a drawn thing to take a click.
//!
//! A control carries its number in its style, as the colour of an underline that is never painted. So it
//! can be clipped, moved or covered like any text, and the finished frame tells where it ended up.

use std::cell::RefCell;

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Position;
use ratatui::style::{Color, Style};

use super::keys::Action;
use super::slash::SlashCommand;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Click {
    /// As if this action's key were pressed.
    Key(Action),
    /// As if this command were sent.
    Command(SlashCommand),
    /// This and the following are for the pane that drew them, which asks `Ui::clicked`.
    Row(usize),
    Tab(usize),
    Button(usize),
}

/// The controls of the last frame.
#[derive(Default)]
pub struct Controls {
    /// By number.
    clicks: RefCell<Vec<Click>>,
    cells: RefCell<Vec<(Position, usize)>>,
}

impl Controls {
    pub fn clear(&self) {
        self.clicks.borrow_mut().clear();
        self.cells.borrow_mut().clear();
    }

    /// The number that the next control gets.
    pub fn next_number(&self) -> usize {
        self.clicks.borrow().len()
    }

    /// Numbers a new control.
    pub fn style(&self, click: Click) -> Style {
        let [.., high, middle, low] = self.next_number().to_be_bytes();
        self.clicks.borrow_mut().push(click);
        Style::new().underline_color(Color::Rgb(high, middle, low))
    }

    /// Notes where the controls stand in a finished frame, and takes their numbers out of it.
    pub fn locate(&self, buf: &mut Buffer) {
        let mut cells = self.cells.borrow_mut();
        for (cell, position) in buf.content.iter_mut().zip(buf.area.positions()) {
            cells.extend(Self::number_in(cell).map(|number| (position, number)));
            cell.underline_color = Color::Reset;
        }
    }

    pub fn number_in(cell: &Cell) -> Option<usize> {
        let Color::Rgb(high, middle, low) = cell.underline_color else { return None };
        Some(u32::from_be_bytes([0, high, middle, low]) as usize)
    }

    /// Those from this number on.
    pub fn starting_at(&self, number: usize) -> Vec<Click> {
        self.clicks.borrow()[number..].to_vec()
    }

    /// The control that the left button went down on, with its number.
    pub fn under(&self, mouse: MouseEvent) -> Option<(usize, Click)> {
        if mouse.kind != MouseEventKind::Down(MouseButton::Left) {
            return None;
        }
        let position = Position::new(mouse.column, mouse.row);
        let (_, number) = *self.cells.borrow().iter().find(|(at, _)| *at == position)?;
        Some((number, *self.clicks.borrow().get(number)?))
    }
}
