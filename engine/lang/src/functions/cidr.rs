//! IP networks.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use dashu_int::IBig;
use purlin_model::value::{Type, Value};

use super::{Function, Invocation, Parameter};
use crate::fault::Outcome;

pub(super) fn functions() -> Vec<Function> {
    let (prefix, number) = (|| Parameter::text("prefix"), Parameter::number);
    vec![
        Function::new(
            "cidrcontains",
            [prefix(), Parameter::text("address")],
            Type::Bool,
            contains,
        )
        .maybe_null(),
        Function::new(
            "cidrhost",
            [prefix(), number("hostnum")],
            Type::String,
            host,
        ),
        Function::new("cidrnetmask", [prefix()], Type::String, netmask),
        Function::new(
            "cidrsubnet",
            [prefix(), number("newbits"), number("netnum")],
            Type::String,
            subnet,
        ),
        Function::new(
            "cidrsubnets",
            [prefix(), number("newbits...")],
            Type::list(Type::String),
            subnets,
        )
        .at_least(1),
    ]
}

#[derive(Clone, Copy)]
struct Network {
    first: u128,
    /// The bits in the prefix, and in a whole address.
    length: u32,
    width: u32,
}

/// A number whose lowest bits are set.
fn ones(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// Leading zeros are allowed, and do not mean octal.
fn decimal(text: &str) -> Option<u8> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn ipv4(text: &str) -> Option<Ipv4Addr> {
    let octets: Vec<u8> = text.split('.').map(decimal).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(Ipv4Addr::from)
}

impl Network {
    /// One address, as a network with nothing else in it.
    fn address(text: &str) -> Option<Self> {
        let (first, width) = match ipv4(text) {
            Some(address) => (address.to_bits().into(), 32),
            None => (text.parse::<Ipv6Addr>().ok()?.to_bits(), 128),
        };
        Some(Self {
            first,
            length: width,
            width,
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.split_once('/')?;
        let (address, length) = (Self::address(address)?, u32::from(decimal(length)?));
        let first = address.first & !ones(address.width.checked_sub(length)?);
        Some(Self {
            first,
            length,
            ..address
        })
    }

    fn last(self) -> u128 {
        self.first | ones(self.width - self.length)
    }

    /// `::ffff:a.b.c.d` counts as the IPv4 address.
    fn unmapped(self) -> Self {
        match self.first >> 32 == 0xffff && self.length >= 96 {
            true => Self {
                first: self.first & ones(32),
                length: self.length - 96,
                width: 32,
            },
            false => self,
        }
    }

    fn text_of(self, address: u128) -> String {
        match self.width {
            32 => Ipv4Addr::from_bits(address as u32).to_string(),
            _ => Ipv6Addr::from_bits(address).to_canonical().to_string(),
        }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let network = self.unmapped();
        write!(f, "{}/{}", network.text_of(network.first), network.length)
    }
}

fn network(call: &Invocation, at: usize) -> Outcome<Network> {
    Network::parse(call.text(at)?).ok_or_else(|| {
        call.bad(
            at,
            format!("{} is not a network such as \"10.0.0.0/16\"", call.show(at)),
        )
    })
}

fn contains(call: &Invocation) -> Outcome<Value> {
    let outer = network(call, 0)?.unmapped();
    let inner = Network::address(call.text(1)?)
        .map_or_else(|| network(call, 1), Ok)?
        .unmapped();
    if outer.width != inner.width {
        return Err(call.fail("one argument is IPv4 and the other IPv6"));
    }
    Ok((outer.first <= inner.first && inner.last() <= outer.last()).into())
}

fn host(call: &Invocation) -> Outcome<Value> {
    let (network, mut number) = (network(call, 0)?, call.integer(1)?);
    let highest = network.last() - network.first;
    if number < IBig::ZERO {
        number += IBig::from(highest) + 1;
    }
    match u128::try_from(number) {
        Ok(number) if number <= highest => Ok(network.text_of(network.first + number).into()),
        _ => Err(call.bad(
            1,
            format!("the network has no host numbered {}", call.show(1)),
        )),
    }
}

fn netmask(call: &Invocation) -> Outcome<Value> {
    match network(call, 0)? {
        network @ Network { width: 32, .. } => {
            Ok(network.text_of(!ones(32 - network.length)).into())
        }
        _ => Err(call.bad(0, "only IPv4 networks have a netmask")),
    }
}

fn extended(call: &Invocation, network: Network, at: usize) -> Outcome<u32> {
    let length = u32::try_from(call.whole(at)?.saturating_add(network.length.into())).ok();
    let length = length.filter(|length| *length <= network.width);
    length.ok_or_else(|| {
        call.bad(
            at,
            format!("an address has no room for {} more bits", call.show(at)),
        )
    })
}

fn subnet(call: &Invocation) -> Outcome<Value> {
    let network = network(call, 0)?;
    let length = extended(call, network, 1)?;
    let number = u128::try_from(call.integer(2)?).ok();
    let number = number.filter(|number| *number <= ones(length.saturating_sub(network.length)));
    let number = number.ok_or_else(|| {
        call.bad(
            2,
            format!(
                "{} new bits give no subnet numbered {}",
                call.show(1),
                call.show(2)
            ),
        )
    })?;
    let first = network.first | number.checked_shl(network.width - length).unwrap_or(0);
    Ok(Network {
        first,
        length,
        ..network
    }
    .to_string()
    .into())
}

fn subnets(call: &Invocation) -> Outcome<Value> {
    let network = network(call, 0)?;
    let (mut free, mut subnets) = (Some(network.first), Vec::new());
    if network.first == 0 && call.arguments.len() > 1 {
        return Err(call.bad(
            0,
            "a network that starts at the zero address cannot be divided",
        ));
    }
    for at in 1..call.arguments.len() {
        if !(1..=32).contains(&call.whole(at)?) {
            return Err(call.bad(at, "a subnet adds from 1 to 32 bits"));
        }
        let length = extended(call, network, at)?;
        let hosts = ones(network.width - length);
        let first = free
            .and_then(|free| free.checked_add(hosts))
            .map(|end| end & !hosts);
        let first = first.filter(|first| *first <= network.last());
        let first =
            first.ok_or_else(|| call.bad(at, "the network has no room left for this subnet"))?;
        let subnet = Network {
            first,
            length,
            ..network
        };
        free = subnet.last().checked_add(1);
        subnets.push(subnet.to_string().into());
    }
    Ok(Value::list(Type::String, subnets))
}
