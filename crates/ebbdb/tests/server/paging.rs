//! Query and Scan, a page at a time.

use crate::support::*;

#[tokio::test]
async fn query_pages_in_numeric_order_in_both_directions() -> Outcome {
    let table = Table::new().await?;
    table.fill([100, 9, 20, 1, 3000].map(key)).await?;
    table.put(item! { "pk": "other", "sk": 5 }).send().await?;
    let pages = async |forward| -> Outcome<Vec<_>> {
        let query = table.query("pk", "p").scan_index_forward(forward).limit(2);
        let pages = query.into_paginator().send().try_collect().await?;
        Ok(pages.iter().map(|page| numbers(page.items(), "sk")).collect())
    };

    assert_eq!(pages(true).await?, [vec![1, 9], vec![20, 100], vec![3000]]);
    assert_eq!(pages(false).await?, [vec![3000, 100], vec![20, 9], vec![1]]);
    Ok(())
}

#[tokio::test]
async fn limit_counts_filtered_items_but_not_expired_ones() -> Outcome {
    let table = Table::new().await?;
    table.delay_removal();
    table.fill([row(1, item! { "ebb:ttl_ms": 10 }), key(2), row(3, item! { "wanted": 1 }), key(4)]).await?;
    table.server.advance_millis(11);

    let page = table.query("pk", "p").filter_expression("attribute_exists(wanted)").limit(2).send().await?;

    assert_eq!(numbers(page.items(), "sk"), [3]);
    assert_eq!((page.count, page.scanned_count, page.last_evaluated_key), (1, 2, Some(key(3))));
    Ok(())
}

#[tokio::test]
async fn page_ends_at_a_megabyte() -> Outcome {
    let table = Table::new().await?;
    let text = "x".repeat(300_000);
    table.fill((1..=5).map(|sk| row(sk, item! { "text": &*text }))).await?;

    let first = table.scan().send().await?;

    assert!(first.count < 5 && first.last_evaluated_key.is_some(), "{} items in one page", first.count);
    assert_eq!(numbers(&table.items().await?, "sk"), [1, 2, 3, 4, 5]);
    Ok(())
}

#[tokio::test]
async fn segments_of_a_parallel_scan_share_out_every_item_once() -> Outcome {
    let table = Table::new().await?;
    table.fill((0..60).map(|n| item! { "pk": &*format!("player{n}"), "sk": n })).await?;

    let mut seen = Vec::new();
    for segment in 0..4 {
        let scan = table.scan().total_segments(4).segment(segment).limit(7);
        let items = scan.into_paginator().items().send().try_collect().await?;
        assert!(!items.is_empty(), "segment {segment} has no share");
        seen.extend(numbers(&items, "sk"));
    }

    assert_eq!(sorted(seen), Vec::from_iter(0..60));
    Ok(())
}
