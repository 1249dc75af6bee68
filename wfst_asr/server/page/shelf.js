// The recordings, kept in the browser's database until they are removed.

const settled = request => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

const opening = indexedDB.open("wfst-asr", 1);
opening.onupgradeneeded = () => opening.result.createObjectStore("recordings", {keyPath: "id"});
const database = settled(opening);

async function inStore(action) {
  const transaction = (await database).transaction("recordings", "readwrite");
  const request = action(transaction.objectStore("recordings"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

export const shelved = () => inStore(store => store.getAll());
export const shelve = ({id, name, samples, said}) => inStore(store => store.put({id, name, samples, said}));
export const unshelve = ({id}) => inStore(store => store.delete(id));
